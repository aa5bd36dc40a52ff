"""P. Drews et al., "Underwater depth estimation and image restoration based on single images",
IEEE CG&A 2016: the dark channel of blue and green alone."""

import cv2

from uw_perception.common.arrays import Pixels
from uw_perception.enhance.classical import recovery
from uw_perception.enhance.classical.levels import to_pixels, to_unit


def enhance(image_bgr: Pixels) -> Pixels:
    image = to_unit(image_bgr)
    blue, green, _ = cv2.split(image)
    haziest = recovery.dark_channel(blue, green).argmax()
    light = recovery.inside_range(image.reshape(-1, 3)[haziest])
    haze = recovery.dark_channel(blue / light[0], green / light[1])
    return to_pixels(recovery.recover(image, light, recovery.refine(image, 1 - haze)))
