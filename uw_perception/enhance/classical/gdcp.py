"""Y.-T. Peng, K. Cao and P. Cosman, "Generalization of the dark channel prior for single image
restoration", IEEE TIP 2018."""

from collections.abc import Sequence

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.enhance.classical import filters, recovery
from uw_perception.enhance.classical.levels import TINY, stretch, to_pixels, to_unit
from uw_perception.enhance.classical.recovery import WINDOW_PX

RESCALED_FROM, MIN_TRANSMISSION = 0.2, 0.3


def enhance(image_bgr: Pixels) -> Pixels:
    image = to_unit(image_bgr)
    planes = cv2.split(image)
    deepest = recovery.highest(_depth(planes, filters.luma(image)), 0.001)
    light = recovery.colours_at(image, deepest).mean(0)
    distance = recovery.distance_from_light(planes, light)
    transmission = to_unit(cv2.medianBlur(to_pixels(distance), WINDOW_PX))
    transmission = RESCALED_FROM + stretch(transmission) * (transmission.max() - RESCALED_FROM)
    restored = recovery.recover(image, light / _cast(image), transmission, MIN_TRANSMISSION)
    return to_pixels(restored)


def _depth(planes: Sequence[Floats], luma: Floats) -> Floats:
    """Edges fade with range, which shows whether each channel brightens or darkens with it."""
    edges = cv2.magnitude(cv2.Sobel(luma, -1, 1, 0), cv2.Sobel(luma, -1, 0, 1))
    rough = 1 - stretch(filters.fill_holes(filters.window_max(edges, WINDOW_PX)))
    rough -= rough.mean()
    cues = []
    for plane in planes:
        slope = float((rough * plane).mean() / (rough.var() + TINY))
        weight = float(np.tanh(4 * abs(slope)))
        cues.append(1 - weight * (1 - recovery.dark_channel(plane if slope > 0 else 1 - plane)))
    return filters.least(*cues)


def _cast(image: Floats) -> Floats:
    """What divides the background light, if the colours lie to one side of grey."""
    mean, deviation = (
        v.ravel()[1:] for v in cv2.meanStdDev(cv2.cvtColor(image, cv2.COLOR_LBGR2Lab))
    )
    strength = np.hypot(*mean) / (np.hypot(*deviation) + TINY) - 1
    means = np.maximum(cv2.mean(image)[:3], 0.1)
    cast: Floats = (means.max() / means) ** (1 / max(strength, 1) ** 0.5 if strength > 0 else 0)
    return cast
