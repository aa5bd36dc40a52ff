"""A cap on how often something happens."""

import math


class RateLimiter:
    def __init__(self) -> None:
        self._due_s = -math.inf

    def admits(self, now_s: float, rate_hz: float) -> bool:
        """A rate of 0 admits everything. The average holds even if events come unevenly."""
        period_s = 1 / rate_hz if rate_hz else 0.0
        # The lower bound lets go after the clock jumps back, or the rate is raised.
        if self._due_s - 2 * period_s < now_s < self._due_s - period_s / 10:
            return False
        behind = now_s - period_s < self._due_s <= now_s + period_s / 10
        self._due_s = (self._due_s if behind else now_s) + period_s
        return True
