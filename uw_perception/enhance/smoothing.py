"""Corrections smoothed over a stream's time, so that video does not flicker."""

import math

from uw_perception.arrays import Floats

TIME_CONSTANT_S = 0.3
MAX_GAP_S = 2.0


class CorrectionSmoother:
    def __init__(self) -> None:
        self._last: tuple[Floats, float, tuple[int, ...]] | None = None

    def smooth(self, correction: Floats, stamp_s: float, frame_shape: tuple[int, ...]) -> Floats:
        """Starts afresh when time stands still, goes back or leaps, and when the size changes."""
        if self._last is not None:
            previous, previous_s, previous_shape = self._last
            elapsed_s = stamp_s - previous_s
            if 0 < elapsed_s <= MAX_GAP_S and frame_shape == previous_shape:
                kept = math.exp(-elapsed_s / TIME_CONSTANT_S)
                correction = correction + kept * (previous - correction)
        self._last = (correction, stamp_s, frame_shape)
        return correction
