"""Which label or reference belongs to which frame."""

import bisect
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PureWindowsPath
from typing import Generic, TypeVar

from uw_perception.errors import InputError
from uw_perception.frames.images import IMAGE_SUFFIXES, list_images

# These folders say what a file is, not which frame it is of.
ROLE_FOLDERS = {"images", "labels", "annotations", "jpegimages", "raw", "reference", ".."}
# These hold images that are named like the pictures, but are maps of them.
MAP_FOLDER = re.compile(r"depth|disparity|masks?|segmentation(class|object)\w*", re.IGNORECASE)
STAMP_TOLERANCE_NS = 1_000_000

Item = TypeVar("Item")


def list_pictures(root: Path) -> list[Path]:
    """The images below `root`, less its depth maps and masks."""
    return [
        path
        for path in list_images(root)
        if not any(map(MAP_FOLDER.fullmatch, path.relative_to(root).parts[:-1]))
    ]


def name_of(file_name: str) -> str:
    """A path, from any system, without its image suffix."""
    path = PureWindowsPath(file_name)
    return (path.with_suffix("") if path.suffix.lower() in IMAGE_SUFFIXES else path).as_posix()


def _parts(name: str) -> tuple[str, ...]:
    *folders, stem = name_of(name).casefold().split("/")
    return (*(folder for folder in folders if folder not in ROLE_FOLDERS), stem)


def match_names(names: Collection[str], frames: Iterable[str]) -> dict[str, str]:
    """For each frame, given as a whole path, the name that its path ends with.

    If there is none for any frame, the names' folders were another machine's, and are left out.
    """
    by_stem = defaultdict(list)
    for frame in frames:
        parts = _parts(frame)
        by_stem[parts[-1]].append((frame, parts))
    wanted = [(name, _parts(name)) for name in names]
    for tail in (slice(None), slice(-1, None)):
        matched: dict[str, str] = {}
        for name, parts in wanted:
            fits = [
                f for f, whole in by_stem[parts[-1]] if whole[-len(parts[tail]) :] == parts[tail]
            ]
            if len(fits) > 1:
                fits = [f for f in fits if not any(map(MAP_FOLDER.fullmatch, _parts(f)))] or fits
            if len(fits) > 1:
                raise InputError(
                    f"'{name}' could belong to {fits[0]} or to {fits[1]}; put it in a folder "
                    "named like its frame's folder, bag or video."
                )
            if fits and matched.setdefault(fits[0], name) != name:
                raise InputError(f"Both '{name}' and '{matched[fits[0]]}' fit {fits[0]}.")
        if matched:
            break
    return matched


def stamp_in(name: str) -> int | None:
    """The time in ns that a name gives since 1970: in s, ms, µs or ns, or as seconds.fraction."""
    match = re.fullmatch(r"(\d{10})[._]?(\d{0,9})", name.rpartition("/")[2])
    return int(match[1] + match[2].ljust(9, "0")) if match else None


class Lookup(Generic[Item]):
    """What belongs to one input's frames, by their names or else by their stamps."""

    def __init__(self, by_name: Mapping[str, Item], by_stamp_ns: Mapping[int, Item]) -> None:
        self.by_name, self.by_stamp_ns = by_name, by_stamp_ns
        self._stamps_ns = sorted(by_stamp_ns)

    def find(self, name: str, stamp_ns: int | None) -> Item | None:
        if name in self.by_name or stamp_ns is None:
            return self.by_name.get(name)
        after = bisect.bisect(self._stamps_ns, stamp_ns)
        gaps = [(abs(s - stamp_ns), s) for s in self._stamps_ns[max(after - 1, 0) : after + 1]]
        if gaps and min(gaps)[0] <= STAMP_TOLERANCE_NS:
            return self.by_stamp_ns[min(gaps)[1]]
        return None
