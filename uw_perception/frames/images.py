"""Image files."""

import os
import re
from collections import deque
from collections.abc import Callable, Collection
from pathlib import Path

import cv2

from uw_perception.common.arrays import Pixels
from uw_perception.errors import FrameError
from uw_perception.frames.encodings import Decoder

IMAGE_SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm",
    ".pnm",
})  # fmt: skip
# PGM and PPM are the only formats here whose header gives the largest value.
NETPBM_HEADER = re.compile(rb"P[56](?:(?:\s|#[^\n]*\n)+(\d{1,5})){3}\s")


def natural_order(path: Path) -> list[str]:
    """A sort key that puts frame9 before frame10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(24), part) for part in path.parts]


def list_files(
    folder: Path, suffixes: Collection[str] | None, is_skipped: Callable[[Path], bool] | None = None
) -> list[Path]:
    """Such files below `folder`, without hidden ones like macOS's `._` twins.

    Links to folders are followed, unless they lead to one that is listed anyway, or back up.
    """
    found, links = [], deque([folder])
    seen = set(folder.resolve().parents)
    while links:
        for parent, folders, files in os.walk(links.popleft()):
            if (real := Path(parent).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            paths = {name: Path(parent, name) for name in (*folders, *files) if name[0] != "."}
            paths = {n: p for n, p in paths.items() if not (is_skipped and is_skipped(p))}
            folders[:] = sorted(name for name in folders if name in paths)
            links += (paths[name] for name in folders if paths[name].is_symlink())
            found += [paths[name] for name in files if name in paths]
    wanted = (path for path in found if suffixes is None or path.suffix.lower() in suffixes)
    return sorted(wanted, key=natural_order)


def list_images(folder: Path) -> list[Path]:
    return list_files(folder, IMAGE_SUFFIXES)


def shrink_to(image_bgr: Pixels, side_px: int) -> tuple[Pixels, float]:
    """A copy whose longer side is at most `side_px`, and its scale."""
    scale = min(side_px / max(image_bgr.shape[:2]), 1)
    size_wh = [max(round(side * scale), 1) for side in image_bgr.shape[1::-1]]
    return cv2.resize(image_bgr, size_wh, interpolation=cv2.INTER_AREA), scale


def read_image_bgr(path: Path, significant_bits: int = 0) -> Pixels:
    """A 16-bit file uses all its bits, unless told otherwise: one dark picture proves nothing."""
    try:
        data = path.read_bytes()
        stated = NETPBM_HEADER.match(data[:1024])
        bits = significant_bits or (int(stated[1]).bit_length() if stated else 16)
        return Decoder(bits).decode_compressed(data, upright=True)
    except (FrameError, OSError) as error:
        raise FrameError(f"{path}: {error}") from error
