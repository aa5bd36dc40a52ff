"""Finding the background light, and inverting I = J t + A (1 - t). Images are in 0-1."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Ints
from uw_perception.enhance.classical.filters import greatest, guided_filter, least, luma, window_min

WINDOW_PX = 15
MIN_TRANSMISSION = 0.1
# One level, so that dividing by an empty or a saturated channel stays finite.
MIN_LIGHT = 1 / 255
QUADTREE_DEPTH = 5
# Scattering falls with wavelength (R. Gould et al., Applied Optics 1999): at 450, 540 and 620 nm.
SCATTERING_BGR = 1.62517 - 0.00113 * np.array([450, 540, 620], np.float32)


def dark_channel(*planes: Floats) -> Floats:
    return window_min(least(*planes), WINDOW_PX)


def highest(plane: Floats, share: float) -> Ints:
    """The flat indices of this share of the pixels, or of one."""
    cut = plane.size - max(int(plane.size * share), 1)
    return np.flatnonzero(plane >= np.partition(plane, cut, axis=None)[cut])


def colours_at(image_bgr: Floats, indices: Ints) -> Floats:
    return image_bgr.reshape(-1, 3)[indices]


def quadtree_leaf(image_bgr: Floats, plane: Floats, score: Callable[[Floats], float]) -> Floats:
    """The pixels of the part that is left after taking the best quarter of `plane` five times."""
    for _ in range(QUADTREE_DEPTH):
        y, x = (side // 2 for side in plane.shape)
        quarters = [np.s_[:y, :x], np.s_[:y, x:], np.s_[y:, :x], np.s_[y:, x:]]
        best = max((q for q in quarters if plane[q].size), key=lambda q: score(plane[q]))
        image_bgr, plane = image_bgr[best], plane[best]
    return image_bgr.reshape(-1, 3)


def bright_and_flat(image_bgr: Floats) -> Floats:
    """The pixels where the water itself is most likely seen."""
    return quadtree_leaf(image_bgr, luma(image_bgr), lambda part: part.mean() - part.std())


def inside_range(light_bgr: Floats) -> Floats:
    return light_bgr.clip(MIN_LIGHT, 1 - MIN_LIGHT)


def distance_from_light(planes: Sequence[Floats], light_bgr: Floats) -> Floats:
    """Each pixel's, in its farthest channel, as a share of the most that it could be."""
    pairs = zip(planes, light_bgr.tolist(), strict=True)
    return greatest(*(np.abs(plane - light) / max(light, 1 - light) for plane, light in pairs))


def refine(image_bgr: Floats, transmission: Floats) -> Floats:
    return guided_filter(luma(image_bgr), transmission)


def by_wavelength(red_transmission: Floats, light_bgr: Floats) -> Floats:
    """Each channel's transmission: attenuation goes as scattering over background light."""
    attenuation_bgr = SCATTERING_BGR / np.maximum(light_bgr, 0.1)
    log_red = np.log(red_transmission.clip(MIN_LIGHT, 1))
    return np.dstack([np.exp(log_red * float(a / attenuation_bgr[2])) for a in attenuation_bgr])


def recover(
    image_bgr: Floats, light_bgr: Floats, transmission: Floats, floor: float = MIN_TRANSMISSION
) -> Floats:
    """`transmission` is one plane, or one for each channel."""
    bounded = transmission.clip(floor, 1)
    planes = cv2.split(bounded) if bounded.ndim == 3 else [bounded] * 3
    channels = zip(cv2.split(image_bgr), light_bgr.tolist(), planes, strict=True)
    restored: Floats = cv2.merge([(seen - light) / t + light for seen, light, t in channels])
    return restored
