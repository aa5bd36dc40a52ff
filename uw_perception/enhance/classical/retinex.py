"""X. Fu et al., "A retinex-based enhancing approach for single underwater image", ICIP 2014."""

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.enhance.classical import levels
from uw_perception.enhance.classical.levels import LEVELS

DEVIATIONS = 2.3
LIGHT_SMOOTHNESS, REFLECTANCE_SMOOTHNESS, PENALTY = 100, 0.1, 10
ROUNDS = 4
BLUR_PX = 5
LIGHT_HISTOGRAM = np.arctan(LEVELS - 15) * ((LEVELS >= 15) & (LEVELS <= 230))


def enhance(image_bgr: Pixels) -> Pixels:
    means, deviations = (values.ravel() for values in cv2.meanStdDev(image_bgr))
    reach = DEVIATIONS * deviations
    tables = [levels.ramp(*ends) for ends in zip(means - reach, means + reach, strict=True)]
    lightness, a, b = levels.split_lab(levels.through_tables(image_bgr, tables))
    reflectance, light = _decompose(lightness.astype(np.float32) + 1)
    reflectance = levels.equalise(levels.to_pixels(reflectance))
    light = levels.match_histogram(cv2.convertScaleAbs(light), LIGHT_HISTOGRAM)
    return levels.merge_lab(cv2.multiply(reflectance, light, scale=1 / 255), a, b)


def _decompose(lightness: Floats) -> tuple[Floats, Floats]:
    """Reflectance with sparse gradients, times a smooth light that is no darker than the image."""
    height, width = lightness.shape
    # The cosine transform needs even sides, and is quick only for those with small factors.
    more = [2 * cv2.getOptimalDFTSize((side + 1) // 2) - side for side in (height, width)]
    seen = cv2.copyMakeBorder(lightness, 0, more[0], 0, more[1], cv2.BORDER_REFLECT)
    down, across = (2 - 2 * np.cos(np.pi * np.arange(n, dtype=np.float32) / n) for n in seen.shape)
    roughness = down[:, None] + across
    light = first_light = cv2.GaussianBlur(seen, (0, 0), BLUR_PX)
    reflectance, pull, limit = np.zeros_like(seen), REFLECTANCE_SMOOTHNESS * PENALTY, 0.5 / PENALTY
    for _ in range(ROUNDS):
        wanted: Floats = seen / light
        for near, far in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
            slope = reflectance[far] - reflectance[near]
            slope = pull * (slope - slope.clip(-limit, limit))
            wanted[far] += slope
            wanted[near] -= slope
        reflectance = cv2.idct(cv2.dct(wanted) / (1 + pull * roughness)).clip(1e-3, 1)
        wanted = first_light + seen / reflectance
        light = np.maximum(cv2.idct(cv2.dct(wanted) / (2 + LIGHT_SMOOTHNESS * roughness)), seen)
    return reflectance[:height, :width], light[:height, :width]
