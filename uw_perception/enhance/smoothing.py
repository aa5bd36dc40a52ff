"""Corrections smoothed over a stream's time, so that video neither flickers nor pumps."""

import math

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels

# How fast the correction follows, by how much the typical patch has changed. In a still view only
# something passing can have moved the prediction; after lamps or a pan, the old one is of no use.
CHANGE_LEVELS = (1.0, 4.0, 12.0, 30.0)
RATES_PER_S = (1 / 30, 3.0, 3.0, 15.0)
# The rate falls only gradually, or the last few levels of a change would count as stillness.
RATE_FADE_S = 0.5
PATCHES_PER_SIDE, SAMPLES_PER_SIDE = 12, 72


class CorrectionSmoother:
    """An exponential average, whose rate follows how much the view changes."""

    def __init__(self) -> None:
        # The correction, and the view that it was made for.
        self._last: tuple[Floats, Floats] | None = None
        self._rate_per_s = 0.0

    def smooth(self, correction: Floats, image_bgr: Pixels, elapsed_s: float | None) -> Floats:
        """Starts afresh if no time since the last frame is given."""
        patches_bgr = patch_means(image_bgr)
        if self._last and elapsed_s is not None:
            last_correction, last_patches_bgr = self._last
            changes = np.sort(np.abs(patches_bgr - last_patches_bgr).sum(2), None)
            # The median; NumPy's own takes longer than all the rest of this.
            change_levels = changes[len(changes) // 2] / 3
            fading_per_s = self._rate_per_s * math.exp(-elapsed_s / RATE_FADE_S)
            self._rate_per_s = max(
                float(np.interp(change_levels, CHANGE_LEVELS, RATES_PER_S)), fading_per_s
            )
            kept = math.exp(-elapsed_s * self._rate_per_s)
            correction = correction + kept * (last_correction - correction)
            patches_bgr += kept * (last_patches_bgr - patches_bgr)
        else:
            self._rate_per_s = 0.0
        self._last = (correction, patches_bgr)
        return correction


def patch_means(image_bgr: Pixels) -> Floats:
    """A coarse grid of the frame's colours, from a sample of its pixels."""
    samples = cv2.resize(image_bgr, (SAMPLES_PER_SIDE,) * 2, interpolation=cv2.INTER_NEAREST)
    return cv2.resize(
        samples.astype(np.float32), (PATCHES_PER_SIDE,) * 2, interpolation=cv2.INTER_AREA
    )
