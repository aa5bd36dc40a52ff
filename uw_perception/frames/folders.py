"""The footage in a folder, without what our own commands left there."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from uw_perception.common.output_folder import result_names
from uw_perception.frames.images import IMAGE_SUFFIXES, list_files

# For finding videos in a folder; a file that is given by name may have any suffix.
VIDEO_SUFFIXES = frozenset({
    ".mp4", ".mov", ".avi", ".mkv", ".m4v", ".mts", ".m2ts", ".ts", ".webm", ".mpg", ".mpeg",
    ".wmv", ".h264", ".h265",
})  # fmt: skip
BAG_KINDS = {".mcap": "mcap", ".db3": "sqlite", ".bag": "ros1", ".bag.active": "ros1"}
UNREAD_PHOTO_SUFFIXES = frozenset(
    {".heic", ".heif", ".avif", ".dng", ".gpr", ".cr2", ".cr3", ".nef", ".arw", ".orf", ".rw2"}
)
# What `uw run` writes beside its detections; version 0.1.0 kept no manifest.
RUN_RESULTS = ("enhanced", "annotated", "enhanced.mp4", "annotated.mp4", "bag", "dataset")


class Footage(NamedTuple):
    """The files below a folder, by kind."""

    images: list[Path]
    videos: list[Path]
    bag_files: list[Path]
    unread_photos: list[Path]  # in formats that we cannot decode, and with no twin that we can


def bag_kind(path: Path) -> str:
    """Empty if the name is not that of a bag's file."""
    name = path.name.lower().removesuffix(".zstd")
    return next((kind for suffix, kind in BAG_KINDS.items() if name.endswith(suffix)), "")


def find_footage(folder: Path) -> Footage:
    @cache
    def results_in(parent: Path) -> set[str]:
        names = set(RUN_RESULTS) if (parent / "detections.jsonl").exists() else set()
        # Pictures that were synthesized or picked are footage for whoever names their folder.
        return names if parent == folder else names | result_names(parent)

    def ending_in(suffixes: frozenset[str]) -> list[Path]:
        return [path for path in files if path.suffix.lower() in suffixes]

    files = list_files(folder, None, lambda path: path.name in results_in(path.parent))
    images = ending_in(IMAGE_SUFFIXES)
    stems = {path.with_suffix("") for path in images}
    unread = [
        path for path in ending_in(UNREAD_PHOTO_SUFFIXES) if path.with_suffix("") not in stems
    ]
    return Footage(images, ending_in(VIDEO_SUFFIXES), list(filter(bag_kind, files)), unread)
