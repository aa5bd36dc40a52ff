"""Running an image-to-image network in time and memory that do not grow with the frame."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.enhance.classical.filters import local_line
from uw_perception.enhance.classical.levels import to_unit

# The generators halve a picture twice, and pad what is left by reflection.
SIDE_STEP_PX, MIN_SIDE_PX = 4, 16
WINDOW_PX, EPSILON = 5, 1e-4

ImageFunction = Callable[[Pixels], Pixels]


def apply_within(image_bgr: Pixels, function: ImageFunction, limit_wh: Sequence[int]) -> Pixels:
    """A frame over the limit is processed small, and the change is carried to its own pixels.

    That is guided upsampling (K. He and J. Sun, 2015), which keeps the frame's detail.
    """
    size_wh = image_bgr.shape[1::-1]
    scale = min(max(limit_wh) / max(size_wh), min(limit_wh) / min(size_wh))
    if scale >= 1:
        return _apply_padded(image_bgr, function)
    small_wh = [max(round(side * scale), 1) for side in size_wh]
    small_bgr = cv2.resize(image_bgr, small_wh, interpolation=cv2.INTER_AREA)
    before = to_unit(small_bgr)
    change = to_unit(_apply_padded(small_bgr, function)) - before
    slope, intercept = local_line(before, change, WINDOW_PX, EPSILON)
    planes = []
    for channel, plane in enumerate(cv2.split(image_bgr)):
        levels = cv2.resize(1 + slope[..., channel], size_wh) * plane
        levels += cv2.resize(255 * intercept[..., channel], size_wh)
        planes.append(cv2.convertScaleAbs(np.maximum(levels, 0, out=levels)))
    return np.asarray(cv2.merge(planes))


def _apply_padded(image_bgr: Pixels, function: ImageFunction) -> Pixels:
    height, width = image_bgr.shape[:2]
    below, right = (max(-side % SIDE_STEP_PX, MIN_SIDE_PX - side) for side in (height, width))
    padded_bgr = cv2.copyMakeBorder(image_bgr, 0, below, 0, right, cv2.BORDER_REFLECT)
    return function(padded_bgr)[:height, :width].copy()
