"""What the launch file gives each node. A name that would be ignored is refused."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml

from uw_perception.errors import InputError
from uw_perception.options import ListOption, Option
from uw_perception.parameters import QOS_PREFIX, camera_topics, refuse_unknown, with_cameras
from uw_perception.params_file import node_parameters, read_sections, selects

NODE_NAMES = ("pipeline", "enhancer", "detector", "replay", "recorder")
# `ros2 launch` itself acts on these.
LAUNCH_OPTIONS = (
    "launch-prefix", "launch-prefix-filter", "emulate_tty", "sigterm_timeout", "sigkill_timeout",
    "ros_namespace",
)  # fmt: skip
MISSPELT_LIKENESS = 0.8


class LaunchParameters:
    """A parameter file, and the launch arguments that override it."""

    def __init__(self, path: Path, namespace: str, arguments: Mapping[str, Any]) -> None:
        """`arguments` may hold those of a parent launch. An empty one is not given."""
        self._path, self._namespace = path, namespace.rstrip("/")
        self._sections = read_sections(path)
        ours = [node_parameters(self._sections, self._full(name)) for name in NODE_NAMES]
        lists = [_from_text(arguments.get("cameras")), *(each.get("cameras") for each in ours)]
        self._options = with_cameras(name for each in lists for name in camera_topics(each))
        self._given = {
            name: _from_text(text) if isinstance(self._options.get(name), ListOption) else text
            for name, text in arguments.items()
            # A parent's `path` is surely not the recorder's, which comes from `record`.
            if text and name != "path" and (name in self._options or name.startswith(QOS_PREFIX))
        }

    def _full(self, node: str) -> str:
        return f"{self._namespace}/{node}"

    def of(self, node: str) -> dict[str, Any]:
        """Checked, and of the types that the node declares."""
        in_file = node_parameters(self._sections, self._full(node))
        refuse_unknown(in_file, self._options, where=f"{self._path} has")
        values = {}
        for name, text in (in_file | self._given).items():
            qos = Option(0 if name.endswith(".depth") else "", "")
            option = self._options.get(name, qos)
            values[name] = option.as_parameter(option.parse(name, text))
        return values

    def check_arguments(self, typed: Iterable[str], own: Iterable[str]) -> None:
        """`own` are the launch file's arguments that are not parameters."""
        known = {*self._options, *own, *LAUNCH_OPTIONS} - {"path"}
        refuse_unknown(typed, known, where="The command line has")

    def check_sections(self, nodes: Sequence[str]) -> None:
        """Sections for other nodes are legal, unless one is plainly meant for one of `nodes`."""
        names = [self._full(node) for node in nodes]
        strays = [s for s in self._sections if not any(selects(s, name) for name in names)]
        unnamed = [node for node in nodes if self._full(node) not in self._sections]
        for section in strays:
            namespace, _, node = section.rpartition("/")
            if node in NODE_NAMES:
                is_slip = node in unnamed and not namespace
            else:
                is_slip = bool(difflib.get_close_matches(node, unnamed, 1, MISSPELT_LIKENESS))
            if is_slip and self._sections[section].keys() <= self._options.keys():
                raise self._no_node(section, names)
        if strays and len(strays) == len(self._sections):
            raise self._no_node(difflib.get_close_matches(names[0], strays, 1, 0)[0], names)

    def _no_node(self, section: str, names: Sequence[str]) -> InputError:
        return InputError(
            f"The section '{section}' of {self._path} is for no node of this launch; the nearest "
            f"is '{difflib.get_close_matches(section, names, 1, 0)[0]}'. '/**' is for all."
        )


def _from_text(text: str | None) -> Any:
    """A list may be typed as in the file, in brackets."""
    if text and text.startswith("["):
        try:
            return yaml.load(text, yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise InputError(f"{text} is not a list: {error}") from error
    return text
