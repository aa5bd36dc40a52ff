"""Image files."""

import re
from pathlib import Path

from uw_perception.arrays import Pixels
from uw_perception.errors import FrameError
from uw_perception.frames.encodings import Decoder

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
)


def natural_order(path: Path) -> list[str]:
    """A sort key that puts frame9 before frame10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(24), part) for part in path.parts]


def list_images(folder: Path) -> list[Path]:
    """Every image below `folder`. Hidden files, such as macOS's `._` twins, are not images."""
    found = (
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    return sorted(found, key=natural_order)


def read_image_bgr(path: Path) -> Pixels:
    try:
        return Decoder().decode_compressed(path.read_bytes(), upright=True)
    except (FrameError, OSError) as error:
        raise FrameError(f"{path}: {error}") from error
