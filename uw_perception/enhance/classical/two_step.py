"""X. Fu et al., "Two-step approach for single underwater image enhancement", ISPACS 2017."""

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Ints, Pixels
from uw_perception.enhance.classical import levels
from uw_perception.enhance.classical.levels import LEVELS

MIDDLE = 128
DARK_LEVEL, DARK_SHARE, DARK_SHIFT = 40, 0.7, 0.4


def enhance(image_bgr: Pixels) -> Pixels:
    tables = [_centring(counts) for counts in levels.histograms(image_bgr)]
    lightness, a, b = levels.split_lab(levels.through_tables(image_bgr, tables))
    # Weighted alike, the image nearest to both in values and gradients is their mean.
    between = cv2.addWeighted(lightness, 0.5, levels.equalise(lightness), 0.5, 0)
    return levels.merge_lab(between, a, b)


def _centring(counts: Ints) -> Floats:
    """Takes the mean to middle grey, and holds the extreme on the side that it leaves."""
    mean, used = float(np.average(LEVELS, weights=counts)), np.flatnonzero(counts)
    if counts[: DARK_LEVEL + 1].sum() > DARK_SHARE * counts.sum():
        return LEVELS - DARK_SHIFT * (mean - MIDDLE)
    extreme = float(used[0] if mean <= MIDDLE else used[-1])
    slope = (extreme - MIDDLE) / (extreme - mean) if len(used) > 1 and extreme != mean else 1
    return MIDDLE + (LEVELS - mean) * slope
