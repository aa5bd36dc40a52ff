"""What one camera's frames carry over from each to the next."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import Detections
from uw_perception.detect.masking import Mask
from uw_perception.enhance.smoothing import CorrectionSmoother
from uw_perception.tracking.clock import FrameClock
from uw_perception.tracking.motion import MotionEstimator
from uw_perception.tracking.tracker import Confirmation, Track, Tracker

# Corrections are not smoothed over a longer gap.
MAX_GAP_S = 2.0


class _Jump(NamedTuple):
    """A frame whose stamp is out of line. The next tells whether it began a new stream."""

    clock: FrameClock
    detections: Detections
    image_bgr: Pixels


class Stream:
    """Give each camera that shares a Pipeline its own. `mask_bgr` is black over the vehicle."""

    def __init__(self, mask_bgr: Pixels | None = None, ids: Iterator[int] | None = None) -> None:
        self._ids = ids or itertools.count(1)
        self.mask = None if mask_bgr is None else Mask(mask_bgr)
        self._smoother, self._tracker = CorrectionSmoother(), Tracker(self._ids)
        self._motion = MotionEstimator()
        # Either stage may be left out for some frames, so each keeps its own time and shape.
        self._smoothed = self._tracked = (FrameClock(0.0), (0,))
        self._jump: _Jump | None = None
        # Of the last tracked frame: the objects that it added to the count, and its detections'
        # tracks, with those that have no id yet.
        self.confirmed: list[Confirmation] = []
        self.tracks: list[Track] = []

    @property
    def counts(self) -> dict[str, int]:
        """Distinct animals so far, by class."""
        return self._tracker.counts

    @property
    def count_caveat(self) -> str | None:
        """What the counts had to assume, if anything."""
        if not (frames := self._tracker.unregistered):
            return None
        return (
            f"Frames that show nothing of the one before: {frames}. Each detection in them counts "
            "as its own animal, which is too many if they do overlap."
        )

    def reset(self) -> None:
        """Start a new count, from any thread. What is in view counts again, under new ids."""
        self._tracker = Tracker(self._ids)

    def smooth(self, correction: Floats, image_bgr: Pixels, stamp_s: float) -> Floats:
        clock, shape = self._smoothed
        elapsed_s = clock.step_s(stamp_s) if shape == image_bgr.shape else None
        if elapsed_s is None or elapsed_s > MAX_GAP_S:
            elapsed_s, self._smoothed = None, (FrameClock(stamp_s), image_bgr.shape)
        return self._smoother.smooth(correction, image_bgr, elapsed_s)

    def track(self, detections: Detections, image_bgr: Pixels, stamp_s: float) -> Detections:
        clock, shape = self._tracked
        jump, self._jump, self.confirmed, self.tracks = self._jump, None, [], []
        if jump and abs(stamp_s - jump.clock.latest_s) < abs(stamp_s - clock.latest_s):
            clock = jump.clock
            self._restart(*jump)
        if shape != image_bgr.shape:
            self._restart(FrameClock(stamp_s), detections, image_bgr)
        elif elapsed_s := clock.step_s(stamp_s):
            self._follow(detections, image_bgr, elapsed_s)
        else:
            self._jump, self.tracks = _Jump(FrameClock(stamp_s), detections, image_bgr.copy()), []
        track_ids = np.array([track.id for track in self.tracks] or [0] * len(detections), np.int64)
        return replace(detections, track_ids=track_ids)

    def _restart(self, clock: FrameClock, detections: Detections, image_bgr: Pixels) -> None:
        self._tracked = (clock, image_bgr.shape)
        self._motion = MotionEstimator(self.mask.clear if self.mask else None)
        self._follow(detections, image_bgr, 0.0)

    def _follow(self, detections: Detections, image_bgr: Pixels, elapsed_s: float) -> None:
        tracker = self._tracker
        self.tracks = tracker.update(detections, self._motion.measure(image_bgr, elapsed_s))
        self.confirmed += tracker.confirmed
