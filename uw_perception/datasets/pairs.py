"""Raw images with their references: `SPLIT/raw/NAME` and `SPLIT/reference/NAME`."""

from dataclasses import dataclass
from pathlib import Path

from uw_perception.arrays import Pixels
from uw_perception.errors import InputError
from uw_perception.frames.images import list_images, read_image_bgr


@dataclass(frozen=True)
class Pair:
    raw_path: Path
    reference_path: Path

    def read_bgr(self) -> tuple[Pixels, Pixels]:
        raw, reference = read_image_bgr(self.raw_path), read_image_bgr(self.reference_path)
        if raw.shape != reference.shape:
            raise InputError(
                f"{self.raw_path} is {raw.shape[1]}×{raw.shape[0]}, but its reference is "
                f"{reference.shape[1]}×{reference.shape[0]}."
            )
        return raw, reference


def read_pairs(root: Path, split: str) -> list[Pair]:
    """Names match whatever their letter case or file type."""
    raw, reference = (_by_name(root / split / side) for side in ("raw", "reference"))
    if lone := sorted(raw.keys() ^ reference.keys()):
        listed = ", ".join(str((raw | reference)[name]) for name in lone[:10])
        raise InputError(f"{len(lone)} images have no partner of the same name: {listed}")
    return [Pair(raw[name], reference[name]) for name in raw]


def _by_name(folder: Path) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for path in list_images(folder):
        first = paths.setdefault(str(path.relative_to(folder).with_suffix("")).casefold(), path)
        if first != path:
            raise InputError(f"{first} and {path} have the same name, so their partner is unclear.")
    if not paths:
        raise InputError(f"{folder} has no images; pairs go in its 'raw' and 'reference' folders.")
    return paths
