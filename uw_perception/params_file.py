"""The node's parameter file, read and written without ROS."""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from uw_perception.common.files import write_atomically
from uw_perception.errors import InputError
from uw_perception.options import OPTIONS, Option, Options
from uw_perception.parameters import camera_topics, refuse_unknown, with_cameras

log = logging.getLogger(__name__)
PARAMETERS_KEY = "ros__parameters"
DEFAULT_NAMESPACE = "/uw"
NODE_NAMES = ("pipeline", "enhancer", "detector")
# When the pipeline is split, the enhancer node acts on these and the detector node on the rest.
ENHANCER_OPTIONS = ("enhancer", "strength", "significant_bits")
MAX_BYTES = 1 << 20

# A parameter's value is text or a list of texts. Nested names are joined with dots.
Parameters = dict[str, Any]


def read_sections(path: Path) -> dict[str, Parameters]:
    """The parameters under each node name or wildcard, in the file's order."""
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValueError("it is larger than 1 MB")
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(content)):
            raise ValueError("ROS does not read YAML's aliases")
        # Not loaded as dictionaries, in which a repeated key would erase its twin's parameters.
        leaves = [leaf for root in yaml.compose_all(content) for leaf in _leaves(root, ())]
    except (OSError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"The parameter file {path} cannot be read: {error}") from error
    sections: dict[str, Parameters] = {}
    for keys, value in leaves:
        if PARAMETERS_KEY not in keys[1:-1]:
            raise InputError(
                f"In {path}, '{': '.join(keys)}' is not below a node's name, such as /**, "
                f"and {PARAMETERS_KEY}."
            )
        split = keys.index(PARAMETERS_KEY, 1)
        node = "/" + "/".join(filter(None, (key.strip("/") for key in keys[:split])))
        sections.setdefault(node, {})[".".join(keys[split + 1 :])] = value
    return sections


def _leaves(node: yaml.Node, keys: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(node, yaml.MappingNode):
        for key, child in node.value:
            yield from _leaves(child, (*keys, str(key.value)))
    elif isinstance(node, yaml.SequenceNode):
        yield keys, [item.value for item in node.value]
    elif node.value or node.style:  # type: ignore[attr-defined]
        yield keys, node.value
    elif PARAMETERS_KEY in keys[:-1]:
        raise ValueError(f"""'{keys[-1]}' has no value; for an empty one, write \"\"""")


def selects(section: str, node: str) -> bool:
    """Whether a section is for the node of this full name. /* is one name, and /** any number."""
    wildcards = {"*": r"/\w+", "**": r"(/\w+)*"}
    parts = (wildcards.get(part, f"/{re.escape(part)}") for part in section.split("/")[1:])
    return bool(re.fullmatch("".join(parts), node))


def node_parameters(sections: Mapping[str, Parameters], node: str) -> Parameters:
    """What the node of this full name is given. As in rclpy, a later section wins."""
    chosen = (values for section, values in sections.items() if selects(section, node))
    return {name: value for values in chosen for name, value in values.items()}


def read_options(path: Path, node: str = "", camera: str = "", topic: str = "") -> Options:
    """The options with which a vehicle would run on this file."""
    return Options(**read_values(path, OPTIONS, node, camera, topic))


def read_values(
    path: Path, table: Mapping[str, Option], node: str = "", camera: str = "", topic: str = ""
) -> Parameters:
    """The value that this file gives a vehicle for each parameter of the table, or its default.

    `node` is a full name, needed only if the file gives several vehicles different options.
    `camera`, or else its `topic`, is needed only if the file's cameras differ.
    """
    sections = read_sections(path)
    try:
        nodes = ["/" + node.lstrip("/")] if node else _our_nodes(sections)
        found = {n: _camera_values(_vehicle(sections, n), table, camera, topic) for n in nodes}
        if any(values != found[nodes[0]] for values in found.values()):
            raise InputError(f"Its nodes differ; choose one with --node: {', '.join(found)}.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if not nodes[0].startswith(f"{DEFAULT_NAMESPACE}/"):
        log.info("Taking the parameters of %s; --node chooses another.", nodes[0])
    return found[nodes[0]]


def _our_nodes(sections: Mapping[str, Parameters]) -> list[str]:
    """The nodes that the file names, in whichever namespace the vehicle uses."""
    keys = [section.rpartition("/")[::2] for section in sections]
    named = [f"{space}/{name}" for space, name in keys if name in NODE_NAMES]
    named = named or [f"{space}/pipeline" for space, name in keys if space and "*" in name]
    nodes = dict.fromkeys(re.sub(r"/\*+", DEFAULT_NAMESPACE, each) for each in named)
    return list(nodes) or [f"{DEFAULT_NAMESPACE}/pipeline"]


def _vehicle(sections: Mapping[str, Parameters], node: str) -> Parameters:
    namespace, _, name = node.rpartition("/")
    if name in ("enhancer", "detector"):
        values = {
            key: value
            for half in ("enhancer", "detector")
            for key, value in node_parameters(sections, f"{namespace}/{half}").items()
            if (key.rpartition(".")[2] in ENHANCER_OPTIONS) == (half == "enhancer")
        }
    else:
        values = node_parameters(sections, node)
    if sections and not any(selects(section, node) for section in sections):
        raise InputError(
            f"It has no section for {node}. Use /**, or name one with --node: "
            f"{', '.join(sections)}."
        )
    return values


def _camera_values(
    values: Parameters, table: Mapping[str, Option], camera: str, topic: str
) -> Parameters:
    topics = camera_topics(values.get("cameras"))
    refuse_unknown(values, with_cameras(topics), "It has")
    if camera and camera not in topics:
        raise InputError(f"It has no camera '{camera}'; it has: {', '.join(topics) or 'none'}.")
    by_topic = [name for name, own in topics.items() if _bare(own) == _bare(topic)]
    found = []
    for name in [camera] if camera else by_topic or topics or [""]:
        given = {}
        for key, option in table.items():
            own = f"{name}.{key}" if option.per_camera and f"{name}.{key}" in values else key
            given[key] = option.parse(own, values[own]) if own in values else option.default
        found.append(given)
    if any(given != found[0] for given in found):
        raise InputError(f"Its cameras differ; choose one with --camera: {', '.join(topics)}.")
    return found[0]


def _bare(topic: str) -> str:
    return topic.strip("/").removesuffix("/compressed")


def write_options(path: Path, options: Options) -> None:
    """A parameter file for any namespace, with the options that are not at their defaults."""
    values = {
        name: option.as_parameter(getattr(options, name))
        for name, option in OPTIONS.items()
        # ROS refuses a section with nothing in it.
        if getattr(options, name) != option.default or name == "min_score"
    }
    text = yaml.safe_dump({"/**": {PARAMETERS_KEY: values}}, sort_keys=False, allow_unicode=True)
    write_atomically(path, text.encode())
