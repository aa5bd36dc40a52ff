"""What can be measured only on frames that follow each other."""

import math

import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.stream import MAX_GAP_S


def elapsed_s(times_s: Floats) -> Floats:
    """Time since the start. Where the clock stands still or goes back, it takes its usual step."""
    steps_s = np.diff(times_s)
    forward = steps_s > 0
    steps_s[~forward] = np.median(steps_s[forward]) if forward.any() else MAX_GAP_S
    return np.append(0, steps_s.cumsum())[: len(times_s)]


def flicker_levels(means_bgr: Floats, times_s: Floats) -> Floats:
    """How far each frame's mean colour lies from halfway between its neighbours'.

    A steady drift scores zero. It is NaN at the ends, and beside a jump in time.
    """
    flicker = np.full(len(times_s), np.nan)
    steps_s = np.diff(times_s)
    joined = (steps_s > 0) & (steps_s <= MAX_GAP_S)
    gaps = np.abs(np.diff(means_bgr, 2, axis=0)).mean(1) / 2
    flicker[1:-1] = np.where(joined[1:] & joined[:-1], gaps, np.nan)
    return flicker


def count_drops(arrivals_s: Floats, durations_s: Floats) -> int:
    """The frames that the node would lose: it takes the newest one whenever it is free."""
    free_at_s, dropped = -math.inf, 0
    next_arrivals_s = np.append(arrivals_s[1:], math.inf)
    for arrival_s, next_s, duration_s in zip(
        arrivals_s, next_arrivals_s, durations_s, strict=False
    ):
        if next_s <= free_at_s:
            dropped += 1
        else:
            free_at_s = max(free_at_s, arrival_s) + duration_s
    return dropped
