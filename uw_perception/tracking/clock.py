"""The time between a camera's frames, from stamps that may be repeated, coarse, zero or swapped."""

import statistics
from collections import deque

# Until the stamps have shown the camera's own.
ASSUMED_PERIOD_S = 1 / 15
# A stamp may be this many of the clock's ticks behind the latest, or this long if it is a new one.
LATE_TICKS, LATE_S = 3.5, 1.0
# A longer wait than both of these is a break in the stream.
BREAK_S, BREAK_PERIODS = 10.0, 5
# The slowest time-lapse cameras.
MAX_PERIOD_S = 3600.0


class FrameClock:
    """Starts at one stamp, and follows those that can belong to the same stream."""

    def __init__(self, stamp_s: float) -> None:
        self.latest_s = stamp_s
        self._stamps_s = deque([stamp_s], maxlen=32)
        # Each advance of the clock, and that divided among its frames.
        self._ticks_s: deque[float] = deque(maxlen=5)
        self._periods_s: deque[float] = deque(maxlen=5)
        # The frames since the last advance, and the time that was guessed for them.
        self._stalled, self._guessed_s = 0, 0.0

    def step_s(self, stamp_s: float) -> float | None:
        """Since the last frame, and always positive. None for a jump, which is not followed."""
        ahead_s = stamp_s - self.latest_s
        known = bool(self._ticks_s)
        period_s = statistics.median_low(self._periods_s) if known else ASSUMED_PERIOD_S
        if ahead_s > 0:
            if ahead_s > (max(BREAK_S, BREAK_PERIODS * period_s) if known else MAX_PERIOD_S):
                return None
            self._ticks_s.append(ahead_s)
            self._periods_s.append(ahead_s / (self._stalled + 1))
            step_s = max(ahead_s - self._guessed_s, self._periods_s[-1] / 2)
            self.latest_s, self._stalled, self._guessed_s = stamp_s, 0, 0.0
        else:
            tick_s = statistics.median_low(self._ticks_s) if known else ASSUMED_PERIOD_S
            missing = stamp_s == 0 and self.latest_s > BREAK_S
            swapped = -ahead_s < LATE_S and stamp_s not in self._stamps_s
            if not (missing or swapped or -ahead_s <= LATE_TICKS * tick_s):
                return None
            self._stalled += 1
            # A coarse clock's first tick may have come just after the first frame.
            step_s = period_s if len(self._ticks_s) > 1 else min(period_s, ASSUMED_PERIOD_S)
            self._guessed_s += step_s
        self._stamps_s.append(stamp_s)
        return step_s
