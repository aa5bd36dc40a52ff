"""Every option that affects the picture or the detections, for the node, the API and the commands.

The launch file and `uw --help` import this, so it needs only the standard library.
"""

import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from uw_perception.errors import InputError

BACKENDS = ("auto", "tensorrt", "cpu")
# For a class that has no threshold in its detector's card.
DEFAULT_MIN_SCORE = 0.3
AUTO = "auto"
# As ROS reads them, in files and in launch arguments.
BOOLEANS = dict.fromkeys(("true", "yes", "y", "on", "1"), True)
BOOLEANS |= dict.fromkeys(("false", "no", "n", "off", "0"), False)
KIND_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Option:
    """One option's default, meaning and legal values. The default's type is the option's."""

    default: Any
    description: str
    limits: tuple[float, float] | None = None
    choices: Sequence[Any] = ()
    live: bool = False  # can change between two frames
    per_camera: bool = False

    def checked(self, name: str, value: Any) -> Any:
        """The value in its one stored form."""
        kind = type(self.default)
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if (
            isinstance(value, {float: Real, int: Integral}.get(kind, ()))
            and type(value) is not bool
        ):
            value = kind(value)
        if type(value) is not kind:
            wanted = KIND_NAMES[kind]
        elif self.limits and not self.limits[0] <= value <= self.limits[1]:
            wanted = "from {} to {}".format(*self.limits)
        elif self.choices and value not in self.choices:
            wanted = f"one of {', '.join(map(str, self.choices))}"
        else:
            return value
        raise InputError(f"'{name}' must be {wanted}, not {value!r}.")

    def parse(self, name: str, text: Any) -> Any:
        """As `checked`, for a value from a command line or a file, where numbers are text."""
        if self.limits or type(self.default) is int:
            with suppress(ValueError, TypeError):
                text = (int if type(self.default) is int else float)(text)
        elif type(self.default) is bool:
            text = BOOLEANS.get(str(text).lower(), text)
        return self.checked(name, text)

    def as_parameter(self, value: Any) -> Any:
        """A stored value in a form that a ROS parameter can hold."""
        return value


SCORE = Option(0.0, "A detector's confidence.", (0, 1))


class ModelOption(Option):
    """A model's name or path. None is stored as 'none'."""

    def checked(self, name: str, value: Any) -> Any:
        if isinstance(value, os.PathLike):
            # A folder named like a shipped model is still that folder.
            value = os.path.join(os.curdir, os.path.expanduser(value))  # noqa: PTH111, PTH118
        return super().checked(name, "none" if value is None else value)


class ScoreOption(Option):
    """A score, or None for 'auto'."""

    def checked(self, name: str, value: Any) -> Any:
        return None if value is None or value == AUTO else SCORE.checked(name, value)

    def as_parameter(self, value: Any) -> Any:
        return AUTO if value is None else value


class ListOption(Option):
    """Names, given as a list or as text with commas, and stored as a tuple."""

    def checked(self, name: str, value: Any) -> Any:
        parts = value.split(",") if isinstance(value, str) else () if value is None else value
        if not isinstance(parts, (Sequence, set, frozenset)):
            raise InputError(f"'{name}' must be a list, not {value!r}.")
        return tuple(filter(None, (str(part).strip() for part in parts)))

    def as_parameter(self, value: Any) -> Any:
        # ROS cannot read an empty list from a file.
        return list(value) or ""


class ClassValuesOption(ListOption):
    """A mapping or a list of CLASS=NUMBER, stored as a tuple of pairs."""

    def checked(self, name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            value = tuple(value.items())
        if isinstance(value, tuple):
            value = ["{}={}".format(*each) if isinstance(each, tuple) else each for each in value]
        texts = split_pairs(name, super().checked(name, value))
        number = Option(0.0, self.description, self.limits)
        return tuple((key, number.parse(f"{name}: {key}", text)) for key, text in texts.items())

    def parse(self, name: str, text: Any) -> Any:
        return self.checked(name, text)

    def as_parameter(self, value: Any) -> Any:
        return super().as_parameter([f"{key}={score}" for key, score in value])


def split_pairs(name: str, items: Sequence[str]) -> dict[str, str]:
    pairs = {key.strip(): value.strip() for key, _, value in (i.partition("=") for i in items)}
    if len(pairs) < len(items) or not all([*pairs, *pairs.values()]):
        raise InputError(f"'{name}' needs NAME=VALUE once for each name, not {list(items)}.")
    return pairs


def _field(option: Option) -> Any:
    return field(default=option.default, metadata={"option": option})


@dataclass(frozen=True)
class Options:
    """Valid once made. `dataclasses.replace` gives a changed copy, and checks it again."""

    enhancer: str = _field(ModelOption("default", "A name, a model folder or 'none'."))
    detector: str = _field(ModelOption("default", "A model folder, a YOLO .onnx file or 'none'."))
    backend: str = _field(Option("auto", "'auto' takes TensorRT where it runs.", choices=BACKENDS))
    threads: int = _field(
        Option(0, "The most CPU threads to use; 0 is one for each core.", (0, 256))
    )
    strength: float = _field(
        Option(1.0, "How much of the enhancer's correction is applied.", (0, 1), live=True)
    )
    min_score: float | None = _field(
        ScoreOption(None, "The lowest score kept; 'auto' is each class's own.", (0, 1), live=True)
    )
    class_min_scores: tuple[tuple[str, float], ...] = _field(
        ClassValuesOption((), "Exceptions to min_score, as CLASS=SCORE.", (0, 1), live=True)
    )
    classes: tuple[str, ...] = _field(
        ListOption((), "The classes to keep; empty is all.", live=True)
    )
    suppression_iou: float = _field(
        Option(0.55, "NMS: boxes of a class that overlap more are one.", (0, 1), live=True)
    )
    max_detections: int = _field(Option(300, "For each frame.", (1, 2000), live=True))
    tiles: int = _field(
        Option(1, "Also look at N×N parts of the frame, for small objects.", (1, 8), live=True)
    )
    mask: str = _field(
        Option("", "An image that is black over the vehicle's own parts.", per_camera=True)
    )
    significant_bits: int = _field(
        Option(0, "Of 16-bit input; 0 is automatic.", choices=(0, *range(8, 17)), per_camera=True)
    )

    def __post_init__(self) -> None:
        for name, option in OPTIONS.items():
            object.__setattr__(self, name, option.checked(name, getattr(self, name)))

    def min_scores(self, classes: Sequence[str], own: Mapping[str, float]) -> dict[str, float]:
        """The threshold of each of a detector's classes; infinite for one that is filtered out.

        `own` are the thresholds in its card. Names match in any letter case.
        """
        known = {name.casefold() for name in classes}
        for name in (*dict(self.class_min_scores), *self.classes):
            if known and name.casefold() not in known:
                raise InputError(f"The detector has no class {name}; it has: {', '.join(classes)}.")
        exceptions = {name.casefold(): score for name, score in self.class_min_scores}
        wanted = {name.casefold() for name in self.classes} or known
        scores = {}
        for name in classes:
            usual = own.get(name, DEFAULT_MIN_SCORE) if self.min_score is None else self.min_score
            is_wanted = name.casefold() in wanted
            scores[name] = exceptions.get(name.casefold(), usual) if is_wanted else math.inf
        return scores


OPTIONS: dict[str, Option] = {each.name: each.metadata["option"] for each in fields(Options)}
