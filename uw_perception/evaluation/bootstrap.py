"""Intervals for the difference between two variants that saw the same frames."""

from collections.abc import Callable
from typing import Any

import numpy as np

from uw_perception.common.arrays import Floats, Ints

RESAMPLES = 2000
MISS_RATE = 0.05
# Fewer than this give an interval that is far too narrow.
MIN_GROUPS = 8


def paired_interval(
    difference: Callable[[Floats], float], groups: Ints, comparisons: int
) -> dict[str, Any]:
    """`difference` takes a weight for each frame. Frames of one group are drawn together.

    The interval widens with the number of comparisons (Bonferroni), so that trying many enhancers
    does not turn up a winner by luck.
    """
    _, group_ids = np.unique(groups, return_inverse=True)
    count = int(group_ids.max()) + 1
    low = high = np.nan
    if count >= MIN_GROUPS:
        rng = np.random.default_rng(0)
        draws = (
            np.bincount(rng.integers(count, size=count), None, count) for _ in range(RESAMPLES)
        )
        values = [difference(times[group_ids].astype(float)) for times in draws]
        tail = MISS_RATE / 2 / comparisons
        low, high = np.nanquantile(values, (tail, 1 - tail)).tolist()
    return {
        "difference": float(difference(np.ones(len(groups)))),
        "low": low,
        "high": high,
        "groups": count,
        "finding": "higher" if low > 0 else "lower" if high < 0 else "unclear",
    }
