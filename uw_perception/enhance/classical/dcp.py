"""K. He, J. Sun and X. Tang, "Single image haze removal using dark channel prior", CVPR 2009."""

import cv2

from uw_perception.common.arrays import Pixels
from uw_perception.enhance.classical import recovery
from uw_perception.enhance.classical.levels import to_pixels, to_unit

HAZE_REMOVED = 0.95


def enhance(image_bgr: Pixels) -> Pixels:
    image = to_unit(image_bgr)
    planes = cv2.split(image)
    haziest = recovery.colours_at(image, recovery.highest(recovery.dark_channel(*planes), 0.001))
    light = recovery.inside_range(haziest[haziest.sum(1).argmax()])
    haze = recovery.dark_channel(*(p / a for p, a in zip(planes, light, strict=True)))
    transmission = recovery.refine(image, 1 - HAZE_REMOVED * haze)
    return to_pixels(recovery.recover(image, light, transmission))
