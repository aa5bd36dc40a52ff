"""Grey world (G. Buchsbaum, 1980), then CLAHE on lightness (K. Zuiderveld, 1994)."""

import cv2
import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.enhance.classical.levels import TINY, equalise_lightness

CLIP = 2.0


def enhance(image_bgr: Pixels) -> Pixels:
    means = np.array(cv2.mean(image_bgr)[:3]) + TINY
    return equalise_lightness(cv2.transform(image_bgr, np.diag(means.mean() / means)), CLIP)
