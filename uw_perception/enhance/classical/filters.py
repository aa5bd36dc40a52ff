"""Neighbourhood operations that the methods share. Planes are H×W float32."""

from functools import reduce

import cv2
import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.common.jit import kernel


def luma(image_bgr_unit: Floats) -> Floats:
    return cv2.cvtColor(image_bgr_unit, cv2.COLOR_BGR2GRAY)


def least(*planes: Floats) -> Floats:
    return reduce(np.minimum, planes)


def greatest(*planes: Floats) -> Floats:
    return reduce(np.maximum, planes)


def window_min(plane: Floats, side_px: int) -> Floats:
    return cv2.erode(plane, np.ones((side_px, side_px), np.uint8))


def window_max(plane: Floats, side_px: int) -> Floats:
    return cv2.dilate(plane, np.ones((side_px, side_px), np.uint8))


def window_mean(image: Floats, side_px: int) -> Floats:
    return cv2.blur(image, (side_px, side_px))


def local_line(
    guide: Floats, source: Floats, side_px: int, epsilon: float
) -> tuple[Floats, Floats]:
    """The slope and intercept that take `guide` nearest to `source` around each pixel."""
    mean_guide, mean_source = window_mean(guide, side_px), window_mean(source, side_px)
    covariance = window_mean(guide * source, side_px) - mean_guide * mean_source
    variance = window_mean(guide * guide, side_px) - mean_guide * mean_guide
    slope = covariance / (np.maximum(variance, 0) + epsilon)
    return window_mean(slope, side_px), window_mean(mean_source - slope * mean_guide, side_px)


def guided_filter(
    guide: Floats, source: Floats, side_px: int = 101, epsilon: float = 1e-3
) -> Floats:
    """K. He, J. Sun and X. Tang, ECCV 2010: `source`, smoothed but for the guide's edges."""
    slope, intercept = local_line(guide, source, side_px, epsilon)
    filtered: Floats = slope * guide + intercept
    return filtered


@kernel()
def fill_holes(plane: Floats) -> Floats:
    """Each hollow raised to the level at which it would drain to the border."""
    height, width = plane.shape
    filled = plane.copy()
    filled[1:-1, 1:-1] = plane.max()
    changed = True
    while changed:
        changed = False
        for rows, columns, step in (
            (range(1, height - 1, 1), range(1, width - 1, 1), 1),
            (range(height - 2, 0, -1), range(width - 2, 0, -1), -1),
        ):
            for y in rows:
                for x in columns:
                    level = max(min(filled[y - step, x], filled[y, x - step]), plane[y, x])
                    if level < filled[y, x]:
                        filled[y, x], changed = level, True
    return filled
