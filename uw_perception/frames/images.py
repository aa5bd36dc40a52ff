"""Image files."""

import re
from collections.abc import Collection
from pathlib import Path

import cv2

from uw_perception.common.arrays import Pixels
from uw_perception.errors import FrameError
from uw_perception.frames.encodings import Decoder

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
)


def natural_order(path: Path) -> list[str]:
    """A sort key that puts frame9 before frame10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(24), part) for part in path.parts]


def list_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Such files below `folder`, without hidden ones like macOS's `._` twins."""
    found = (
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
    return sorted(found, key=natural_order)


def list_images(folder: Path) -> list[Path]:
    return list_files(folder, IMAGE_SUFFIXES)


def shrink_to(image_bgr: Pixels, side_px: int) -> tuple[Pixels, float]:
    """A copy whose longer side is at most `side_px`, and its scale."""
    scale = min(side_px / max(image_bgr.shape[:2]), 1)
    size_wh = [max(round(side * scale), 1) for side in image_bgr.shape[1::-1]]
    return cv2.resize(image_bgr, size_wh, interpolation=cv2.INTER_AREA), scale


def read_image_bgr(path: Path) -> Pixels:
    try:
        return Decoder().decode_compressed(path.read_bytes(), upright=True)
    except (FrameError, OSError) as error:
        raise FrameError(f"{path}: {error}") from error
