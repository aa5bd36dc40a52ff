"""What the measures demand of their images."""

import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.errors import FrameError
from uw_perception.frames.frame import check_pixels


def checked(*images_bgr: Pixels, min_side_px: int = 1) -> list[Pixels]:
    for image_bgr in images_bgr:
        check_pixels(image_bgr)
    sizes = [f"{image.shape[1]}×{image.shape[0]}" for image in images_bgr]
    if sizes[0] != sizes[-1]:
        raise FrameError(f"The reference is {sizes[0]}, but the image is {sizes[-1]}.")
    if min(images_bgr[0].shape[:2]) < min_side_px:
        raise FrameError(f"A {sizes[0]} image is under this measure's {min_side_px} pixels a side.")
    return [np.ascontiguousarray(image) for image in images_bgr]
