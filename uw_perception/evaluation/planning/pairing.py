"""Which frame of which input each label or reference belongs to."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath

from uw_perception.datasets.names import Lookup, match_names, name_of, stamp_in
from uw_perception.errors import InputError
from uw_perception.evaluation.planning.inputs import OpenInput
from uw_perception.frames.frame import numbered

NUMBERED = re.compile(r"(?:frame_)?(\d{6,9})", re.IGNORECASE)
# Folders that labelling tools make, which say nothing about the footage.
TOOL_FOLDER = re.compile(
    r"train|val|test|obj_|default|data|label|annot|image|img|jpeg|frame|raw|ref|yolo|voc|\.",
    re.IGNORECASE,
)


def pair_names(names: Collection[str], inputs: Sequence[OpenInput], what: str) -> list[Lookup[str]]:
    """For each input, the name that each of its frames has among `names`."""
    stems = {name: name_of(name).rpartition("/")[2] for name in names}
    numbers = {stem: int(m[1]) for stem in stems.values() if (m := NUMBERED.fullmatch(stem))}
    frames = {
        path: (index, frame)
        for index, each in enumerate(inputs)
        for path, frame in _frame_paths(each, numbers)
    }
    by_name: list[dict[str, str]] = [{} for _ in inputs]
    for path, name in match_names(names, frames).items():
        index, frame = frames[path]
        if stems[name] in numbers:
            _refuse_another_dives(name, path, inputs[index], what)
        if (twin := by_name[index].setdefault(frame, name)) != name:
            raise InputError(f"Both '{name}' and '{twin}' fit frame {frame}.")
    by_stamp = {stamp: name for name in names if (stamp := stamp_in(name_of(name)))}
    lookups = [Lookup(own, by_stamp) for own in by_name]
    example = f"a name such as '{next(iter(names), '')}'"
    require_a_match(lookups, inputs, f"{len(names)} {what}", example)
    return lookups


def _frame_paths(each: OpenInput, numbers: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Each name that a frame may go by, as a whole path, and its name in its source."""
    if each.source.kind == "frames":
        folder = each.path if each.path.is_dir() else each.path.parent
        yield from ((f"{folder}/{frame.name}", frame.name) for frame in each.source.frames())
        return
    # A video's header may lack its length, or have it wrong, so any number may be a frame's.
    stream = each.path if each.path.is_dir() else each.path.with_suffix("")
    folded = {stem.casefold(): number for stem, number in numbers.items()}
    yield from ((f"{stream}/{stem}", numbered(number)) for stem, number in folded.items())


def _refuse_another_dives(name: str, frame_path: str, each: OpenInput, what: str) -> None:
    """Every dive has a frame of each number, so only the folder tells whose a number is."""
    path = PureWindowsPath(name)
    folders = [part for part in path.parts[:-1] if not TOOL_FOLDER.match(part)]
    own = {part.casefold() for part in (*Path(frame_path).parts, each.path.name)}
    # A whole path is one of the machine on which the labels were drawn.
    if folders and not path.root and own.isdisjoint(folder.casefold() for folder in folders):
        raise InputError(
            f"The {what} in '{folders[-1]}', such as '{name}', seem to be of other footage than "
            f"{each.name}. If they are its own, name their folder '{Path(frame_path).parent.name}'."
        )


def require_a_match(
    lookups: Sequence[Lookup[str]], inputs: Sequence[OpenInput], what: str, example: str
) -> None:
    by_stamp = (
        lookup.find(frame.name, frame.stamp_ns)
        for lookup, each in zip(lookups, inputs, strict=True)
        if lookup.by_stamp_ns and each.source.kind == "bag"
        for frame in each.source.frames()
    )
    if not (any(lookup.by_name for lookup in lookups) or any(by_stamp)):
        first = next(inputs[0].source.frames())
        stamp = f", stamped {first.stamp_ns} ns" if first.stamp_ns is not None else ""
        raise InputError(
            f"The {what} match no frame by {example}. The first frame is '{first.name}'{stamp}."
        )
