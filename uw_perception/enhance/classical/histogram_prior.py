"""C. Li et al., "Underwater image enhancement by dehazing with minimum information loss and
histogram distribution prior", IEEE TIP 2016."""

import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.enhance.classical import filters, recovery
from uw_perception.enhance.classical.levels import LEVELS, match_histogram, to_pixels, to_unit

# The paper averages the histograms of outdoor photographs that we lack; a broad arch stands in.
NATURAL_HISTOGRAM = (LEVELS + 1) ** 0.25 * (256 - LEVELS) ** 0.35


def enhance(image_bgr: Pixels) -> Pixels:
    image = to_unit(image_bgr)
    water = recovery.bright_and_flat(image)
    light = recovery.inside_range(water[np.abs(water[:, 0] - water[:, 2]).argmax()])
    # The least transmission with which no pixel of a window is clipped.
    excess = image[..., 2] - light[2]
    needed = np.maximum(-excess / light[2], excess / (1 - light[2]))
    red_transmission = recovery.refine(image, filters.window_max(needed, recovery.WINDOW_PX))
    restored = recovery.recover(image, light, recovery.by_wavelength(red_transmission, light))
    return match_histogram(to_pixels(restored), NATURAL_HISTOGRAM)
