"""Y.-T. Peng and P. Cosman, "Underwater image restoration based on image blurriness and light
absorption", IEEE TIP 2017."""

import math

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.enhance.classical import filters, recovery
from uw_perception.enhance.classical.levels import stretch, to_pixels, to_unit

WINDOW_PX = 7
BLUR_SIDES_PX = (9, 17, 33, 65)
RANGE_M, RED_ATTENUATION_PER_M = 8, 1 / 7


def _step(value: float, middle: float) -> float:
    return 1 / (1 + math.exp(-32 * (value - middle)))


def enhance(image_bgr: Pixels) -> Pixels:
    image = to_unit(image_bgr)
    luma, planes = filters.luma(image), cv2.split(image)
    lost = sum(np.abs(luma - cv2.GaussianBlur(luma, (s, s), s)) for s in BLUR_SIDES_PX)
    sharpness = filters.fill_holes(filters.window_max(np.asarray(lost) / 4, WINDOW_PX))
    light = _background_light(image, luma, filters.guided_filter(luma, sharpness))

    blue, green, red = (filters.window_max(plane, WINDOW_PX) for plane in planes)
    is_bright, has_red = _step(light.mean(), 0.5), _step(planes[2].mean(), 0.1)
    by_colour = is_bright * stretch(red - np.maximum(blue, green)) + (1 - is_bright) * stretch(red)
    nearness = filters.guided_filter(luma, has_red * by_colour + (1 - has_red) * stretch(sharpness))
    clearest = float(recovery.distance_from_light(planes, light).max())
    red_transmission = np.exp(-RED_ATTENUATION_PER_M * RANGE_M * (2 - nearness - clearest))
    return to_pixels(
        recovery.recover(image, light, recovery.by_wavelength(red_transmission, light))
    )


def _background_light(image: Floats, luma: Floats, sharpness: Floats) -> Floats:
    candidates = np.array(
        [
            recovery.quadtree_leaf(image, luma, lambda part: -part.var()).mean(0),
            recovery.quadtree_leaf(image, sharpness, lambda part: -part.mean()).mean(0),
            recovery.colours_at(image, recovery.highest(-sharpness, 0.001)).mean(0),
        ]
    )
    well_lit = np.array([_step(float((plane > 0.5).mean()), 0.2) for plane in cv2.split(image)])
    light: Floats = well_lit * candidates.max(0) + (1 - well_lit) * candidates.min(0)
    return light
