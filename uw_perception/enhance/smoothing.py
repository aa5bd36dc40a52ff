"""Corrections smoothed over a stream's time, so that video neither flickers nor pumps."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from uw_perception.arrays import Floats, Pixels

TIME_CONSTANT_S = 0.3
# While most of the view stays as it was, only something passing can have changed the prediction.
STILL_TIME_CONSTANT_S = 30.0
# How much the typical patch changes: by noise alone, and in a view that has clearly moved.
NOISE_LEVELS, MOVING_LEVELS = 1.0, 4.0
MAX_GAP_S = 2.0
PATCHES_PER_SIDE, SAMPLES_PER_SIDE = 12, 72


class _State(NamedTuple):
    correction: Floats
    patches_bgr: Floats  # the view that the correction was made for
    stamp_s: float
    frame_shape: tuple[int, ...]


class CorrectionSmoother:
    def __init__(self) -> None:
        self._last: _State | None = None

    def smooth(self, correction: Floats, image_bgr: Pixels, stamp_s: float) -> Floats:
        """Starts afresh when time stands still, goes back or leaps, and when the size changes."""
        patches_bgr, last = patch_means(image_bgr), self._last
        elapsed_s = stamp_s - last.stamp_s if last else 0.0
        if last and 0 < elapsed_s <= MAX_GAP_S and image_bgr.shape == last.frame_shape:
            change_levels = np.median(np.abs(patches_bgr - last.patches_bgr).mean(2))
            moving = float(np.interp(change_levels, (NOISE_LEVELS, MOVING_LEVELS), (0, 1)))
            kept = math.exp(-elapsed_s * max(moving / TIME_CONSTANT_S, 1 / STILL_TIME_CONSTANT_S))
            correction = correction + kept * (last.correction - correction)
            patches_bgr += kept * (last.patches_bgr - patches_bgr)
        self._last = _State(correction, patches_bgr, stamp_s, image_bgr.shape)
        return correction


def patch_means(image_bgr: Pixels) -> Floats:
    """A coarse grid of the frame's colours, from a sample of its pixels."""
    samples = cv2.resize(image_bgr, (SAMPLES_PER_SIDE,) * 2, interpolation=cv2.INTER_NEAREST)
    return cv2.resize(
        samples.astype(np.float32), (PATCHES_PER_SIDE,) * 2, interpolation=cv2.INTER_AREA
    )
