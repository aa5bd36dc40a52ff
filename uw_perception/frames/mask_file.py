"""The image file that the `mask` option names."""

from pathlib import Path

from uw_perception.common.arrays import Pixels
from uw_perception.errors import FrameError, InputError
from uw_perception.frames.images import read_image_bgr


def read_mask_bgr(path: str) -> Pixels | None:
    """None for an empty path."""
    try:
        mask_bgr = read_image_bgr(Path(path).expanduser()) if path else None
    except FrameError as error:
        raise InputError(f"The mask cannot be read. {error}") from error
    if mask_bgr is not None and mask_bgr.max() < 128:
        raise InputError(
            f"The mask {path} hides everything; it must be white where the view is clear."
        )
    return mask_bgr
