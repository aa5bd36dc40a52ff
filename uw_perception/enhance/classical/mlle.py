"""W. Zhang et al., "Underwater image enhancement via minimal color loss and locally adaptive
contrast enhancement", IEEE TIP 2022."""

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.enhance.classical import filters, levels

BLOCK_PX, MAX_GAIN = 25, 2
ATTENUATION_POWER = 1.2


def enhance(image_bgr: Pixels) -> Pixels:
    lightness, a, b = levels.split_lab(levels.to_pixels(_correct_colour(levels.to_unit(image_bgr))))
    plane = levels.to_unit(lightness)
    mean = filters.window_mean(plane, BLOCK_PX)
    variance = filters.window_mean(plane * plane, BLOCK_PX) - mean * mean
    gain = (plane.var() / np.maximum(variance, levels.TINY)).clip(1, MAX_GAIN)
    plane = mean + gain * (plane - mean)
    lightness = levels.to_pixels(filters.guided_filter(plane, plane, 5, 1e-4))

    mean_a, mean_b = float(a.mean()), float(b.mean())
    lift = 1 + abs(mean_a - mean_b) / (mean_a + mean_b)
    if mean_a < mean_b:
        return levels.merge_lab(lightness, cv2.convertScaleAbs(a, alpha=lift), b)
    return levels.merge_lab(lightness, a, cv2.convertScaleAbs(b, alpha=lift))


def _correct_colour(image: Floats) -> Floats:
    planes = cv2.split(image)
    weakest, _, strongest = sorted(planes, key=lambda plane: float(plane.mean()))
    donor = levels.stretch(strongest)
    mean = float(donor.mean()) + levels.TINY
    # The paper adds the donor to each weaker channel until the means meet; this is the limit.
    lifted = [donor if p is strongest else p + (1 - float(p.mean()) / mean) * donor for p in planes]
    attenuation = 1 - weakest[..., None] ** ATTENUATION_POWER
    detail = image - cv2.GaussianBlur(image, (7, 7), 0)
    corrected: Floats = image + attenuation * (cv2.merge(lifted) - image) + detail
    return corrected
