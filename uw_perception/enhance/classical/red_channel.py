"""A. Galdran et al., "Automatic Red-Channel underwater image restoration", JVCIR 2015."""

import cv2

from uw_perception.common.arrays import Pixels
from uw_perception.enhance.classical import filters, recovery
from uw_perception.enhance.classical.levels import TINY, stretch, to_pixels, to_unit


def enhance(image_bgr: Pixels) -> Pixels:
    image = to_unit(image_bgr)
    blue, green, red = cv2.split(image)
    farthest = recovery.colours_at(
        image, recovery.highest(recovery.dark_channel(blue, green, 1 - red), 0.1)
    )
    light = recovery.inside_range(farthest[farthest[:, 2].argmin()])
    # What a lamp lights is pale, and must not be taken for far away.
    saturation = 1 - filters.least(blue, green, red) / (filters.greatest(blue, green, red) + TINY)
    haze = recovery.dark_channel(
        blue / light[0], green / light[1], (1 - red) / (1 - light[2]), saturation
    )
    restored = recovery.recover(image, light, recovery.refine(image, 1 - haze))
    # The paper adds (1 - A) A where others add A; stretching each channel takes either away.
    return to_pixels(cv2.merge([stretch(plane) for plane in cv2.split(restored)]))
