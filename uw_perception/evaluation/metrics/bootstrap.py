"""Confidence intervals for the differences between variants that saw the same frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from uw_perception.common.arrays import Floats, Ints

RESAMPLES = 2000
MISS_RATE = 0.05
# Fewer than this give an interval that is far too narrow.
MIN_GROUPS = 8


@dataclass(frozen=True)
class Interval:
    """A difference and its 95% confidence interval, which is NaN under `MIN_GROUPS`."""

    difference: float
    low: float
    high: float
    groups: int
    finding: Literal["higher", "lower", "unclear"]

    def describe(self, decimals: int) -> str:
        text = f"{self.difference:+.{decimals}f}"
        if self.groups < MIN_GROUPS:
            return text
        return f"{text} ({self.low:+.{decimals}f} to {self.high:+.{decimals}f})"


class PairedBootstrap:
    """`scores` gives each variant's score from a weight for each frame. A group is drawn whole."""

    def __init__(self, scores: Callable[[Floats], Sequence[float] | Floats], groups: Ints) -> None:
        ids, members = np.unique(groups, return_inverse=True)
        self._count = count = len(ids)
        self._scores = scores(np.ones(len(groups)))
        rng = np.random.default_rng(0)
        draws = (
            np.bincount(rng.integers(count, size=count), None, count)
            for _ in range(RESAMPLES if count >= MIN_GROUPS else 0)
        )
        self._drawn = np.array([scores(times[members].astype(float)) for times in draws])

    def interval(self, ours: int, theirs: int, comparisons: int = 1) -> Interval:
        """It widens with the number of comparisons (Bonferroni), so that none wins by luck."""
        low = high = np.nan
        if len(self._drawn):
            tail = MISS_RATE / 2 / comparisons
            differences = self._drawn[:, ours] - self._drawn[:, theirs]
            low, high = np.nanquantile(differences, (tail, 1 - tail)).tolist()
        difference = float(self._scores[ours] - self._scores[theirs])
        finding: Literal["higher", "lower", "unclear"]
        finding = "higher" if low > 0 else "lower" if high < 0 else "unclear"
        return Interval(difference, low, high, self._count, finding)
