"""Steady times for frames whose own stamps are not."""

import math
from collections import deque
from dataclasses import replace

from uw_perception.frames.frame import Frame

NEIGHBOURS = 4
# A longer leap is a clock that was set, not a wait between frames.
MAX_GAP_NS = 3600 * 10**9
MAX_SWAP_NS = 10**9 // 2
MIN_STEP_NS = 100_000


class Retimer:
    """Mends repeated, coarse, zero and swapped stamps from the times of recording.

    A stamp is sound if it lies between its neighbours', so each frame comes back a few calls late.
    The mended times are in the stamps' own clock.
    """

    def __init__(self) -> None:
        self._held: deque[Frame] = deque()
        self._before_ns = deque([0], maxlen=NEIGHBOURS)
        self._offset_ns: int | None = None  # the last sound stamp less its time of recording

    def retime(self, frame: Frame) -> list[Frame]:
        self._held.append(frame)
        return [self._release()] if len(self._held) > NEIGHBOURS else []

    def flush(self) -> list[Frame]:
        return [self._release() for _ in range(len(self._held))]

    def _release(self) -> Frame:
        offsets_ns = [f.stamp_ns - (f.recorded_ns or 0) for f in self._held if f.stamp_ns]
        frame = self._held.popleft()
        stamp_ns = frame.stamp_ns or 0
        after_ns = min((f.stamp_ns for f in self._held if f.stamp_ns), default=math.inf)
        if offsets_ns and (self._offset_ns is None or max(self._before_ns) < stamp_ns < after_ns):
            self._offset_ns = offsets_ns[0]
        self._before_ns.append(stamp_ns)
        return replace(frame, retimed_ns=(frame.recorded_ns or 0) + (self._offset_ns or 0))


class Timeline:
    """Times that always rise, from zero. They keep their steps, except where the clock jumps."""

    def __init__(self, step_ns: int) -> None:
        """`step_ns` stands in for a step that is not known."""
        self._step_ns = step_ns
        self._last_ns = -step_ns
        self._offset_ns: int | None = None

    def place(self, time_ns: int | None) -> int:
        expected_ns = self._last_ns + self._step_ns
        if time_ns is None:
            self._last_ns = expected_ns
            return expected_ns
        if self._offset_ns is None or not (
            -MAX_SWAP_NS < time_ns + self._offset_ns - self._last_ns < MAX_GAP_NS
        ):
            self._offset_ns = expected_ns - time_ns
        self._last_ns = max(time_ns + self._offset_ns, self._last_ns + MIN_STEP_NS)
        return self._last_ns
