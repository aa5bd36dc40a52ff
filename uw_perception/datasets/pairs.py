"""Raw images with their references: `SPLIT/raw/NAME` and `SPLIT/reference/NAME`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from uw_perception.common.arrays import Pixels
from uw_perception.errors import InputError
from uw_perception.frames.images import list_images, read_image_bgr

MAX_LISTED = 20


def read_pairs(root: Path, split: str) -> Iterator[tuple[Pixels, Pixels]]:
    """Names match whatever their letter case or file type. Every misfit is named, in one error."""
    raw, reference = (images_by_name(root / split / side) for side in ("raw", "reference"))
    for side, paths in (("raw", raw), ("reference", reference)):
        if not paths:
            raise InputError(
                f"{root / split / side} has no images; pairs go in '{split}/raw' and "
                f"'{split}/reference'."
            )
    lone, either = sorted(raw.keys() ^ reference.keys()), raw | reference
    faults = [f"{either[name]} has no partner of the same name" for name in lone]
    for name in (name for name in raw if name in reference):
        pair = read_image_bgr(raw[name]), read_image_bgr(reference[name])
        if fault := size_fault(raw[name], pair[0], reference[name], pair[1]):
            faults.append(fault)
        elif not faults:
            yield pair
    refuse_if_any(faults, f"The pairs in {root / split} do not match")


def size_fault(path: Path, image: Pixels, other_path: Path, other: Pixels) -> str | None:
    sizes = ["{1}×{0}".format(*each.shape) for each in (image, other)]
    return f"{path} is {sizes[0]}, but {other_path} is {sizes[1]}" if len(set(sizes)) > 1 else None


def refuse_if_any(faults: Sequence[str], heading: str) -> None:
    if faults:
        more = [f"and {len(faults) - MAX_LISTED} more"] * (len(faults) > MAX_LISTED)
        raise InputError("\n  ".join([f"{heading}:", *faults[:MAX_LISTED], *more]))


def images_by_name(folder: Path) -> dict[str, Path]:
    """By their path in the folder, in lower case and without the file type."""
    paths: dict[str, Path] = {}
    for path in list_images(folder):
        name = path.relative_to(folder).with_suffix("").as_posix().casefold()
        if (first := paths.setdefault(name, path)) != path:
            raise InputError(f"{first} and {path} have the same name, so their partner is unclear.")
    return paths
