"""What one camera's frames carry over from each to the next."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import Detections
from uw_perception.detect.masking import Mask
from uw_perception.enhance.smoothing import CorrectionSmoother
from uw_perception.tracking.motion import MotionEstimator
from uw_perception.tracking.tracker import Confirmation, Tracker

MAX_GAP_S = 2.0


class _Clock:
    def __init__(self) -> None:
        self._last: tuple[float, tuple[int, ...]] = (0.0, ())

    def step_s(self, stamp_s: float, shape: tuple[int, ...]) -> float | None:
        """None when time stands still, goes back or leaps, and when the size changes."""
        (last_s, last_shape), self._last = self._last, (stamp_s, shape)
        return (
            stamp_s - last_s if 0 < stamp_s - last_s <= MAX_GAP_S and shape == last_shape else None
        )


class Stream:
    """Give each camera that shares a Pipeline its own. `mask_bgr` is black over the vehicle."""

    def __init__(
        self,
        mask_bgr: Pixels | None = None,
        min_track_score: float = 0.0,
        ids: Iterator[int] | None = None,
    ) -> None:
        self._ids = ids or itertools.count(1)
        self._min_track_score = min_track_score
        self.mask = None if mask_bgr is None else Mask(mask_bgr)
        self._smoother, self._tracker = CorrectionSmoother(), Tracker(self._ids)
        self._motion = MotionEstimator(self.mask.clear if self.mask else None)
        # Either stage may be left out for some frames, so each keeps its own time.
        self._smoothed, self._tracked = _Clock(), _Clock()

    @property
    def counts(self) -> dict[str, int]:
        """Distinct animals so far, by class."""
        return self._tracker.counts

    @property
    def confirmed(self) -> list[Confirmation]:
        """The objects that the last tracked frame added to the count."""
        return self._tracker.confirmed

    def reset(self) -> None:
        """Start a new count, from any thread. What is in view counts again, under new ids."""
        self._tracker = Tracker(self._ids)

    def smooth(self, correction: Floats, image_bgr: Pixels, stamp_s: float) -> Floats:
        elapsed_s = self._smoothed.step_s(stamp_s, image_bgr.shape)
        return self._smoother.smooth(correction, image_bgr, elapsed_s)

    def track(self, detections: Detections, image_bgr: Pixels, stamp_s: float) -> Detections:
        if (elapsed_s := self._tracked.step_s(stamp_s, image_bgr.shape)) is None:
            self._tracker.reset()
            self._motion.reset()
        shift_xy = self._motion.shift_xy(image_bgr, elapsed_s or 0.0)
        sure = np.flatnonzero(detections.scores >= self._min_track_score)
        track_ids = np.zeros(len(detections), np.int64)
        track_ids[sure] = self._tracker.update(detections.only(sure), elapsed_s or 0.0, shift_xy)
        return replace(detections, track_ids=track_ids)
