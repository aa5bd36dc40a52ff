"""Finds the tracks that are one object on the seabed, although the navigation has drifted."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uw_perception.common.arrays import Floats, Ints
from uw_perception.survey.objects import SurveyObject

# The standard deviations that the navigation adds between two tracks. Tides part two dives in z.
DRIFT_M, DRIFT_Z_M, TIDE_M = 0.025, 0.1, 5.0
# Squared Mahalanobis distances: 99% of true pairs lie within the first.
GATE, OTHER_CLASS_GATE = 11.3, 4.0
# A larger drift is believed if the objects that were seen just before and after show it too.
MAX_DRIFT_M, NEIGHBOURS, MIN_AGREEMENT_M = 0.5, 6, 0.03
MIN_SUPPORT, SUPPORT_IN_CHANCES = 2, 3.0
# A cut box's centre may be off by this share of its size.
CUT_CENTRE_SHARE = 0.3


class Match(NamedTuple):
    """An object is an earlier one, by their places in the list."""

    later: int
    earlier: int
    is_supported: bool  # by its neighbours' matches


def find_matches(objects: Sequence[SurveyObject], first_new: int = 0) -> list[Match]:
    """`objects` all have positions, and are in the order of their first sightings.

    With `first_new`, those from there on are another dive's, and are matched only to the others.
    """
    if not objects:
        return []
    points_m = np.array([one.point_m for one in objects])
    labels, covariances_m2 = np.array([one.label for one in objects]), _covariances_m2(objects)
    drift_m2 = np.diag([DRIFT_M, DRIFT_M, TIDE_M if first_new else DRIFT_Z_M]) ** 2
    typical_m = np.median(np.sqrt(covariances_m2[:, 0, 0] + covariances_m2[:, 1, 1]))
    agreement_m = max(MIN_AGREEMENT_M, typical_m)
    cells: dict[tuple[int, ...], list[int]] = defaultdict(list)
    # Each distinct object so far, with the tracks that it has gathered.
    spans = {index: list(one.spans) for index, one in enumerate(objects)}

    def cell(index: int) -> list[int]:
        return [math.floor(value / MAX_DRIFT_M) for value in points_m[index, :2]]

    def nearby(index: int) -> Ints:
        around = itertools.product(*((at - 1, at, at + 1) for at in cell(index)))
        found = np.array([other for key in around for other in cells.get(key, ())], int)
        near: Ints = found[np.hypot(*(points_m[found] - points_m[index])[:, :2].T) < MAX_DRIFT_M]
        return near

    def is_free(other: int, index: int) -> bool:
        """Two things in one frame are not one, nor are two that their own dive kept apart."""
        pairs = itertools.product(spans[other], objects[index].spans)
        return not any(a.dive == b.dive if first_new else a.meets(b) for a, b in pairs)

    for index in range(first_new):
        cells[tuple(cell(index))].append(index)
    matches = []
    for index in range(first_new, len(objects)):
        others = np.array([other for other in nearby(index) if is_free(other, index)], int)
        if len(others):
            offsets_m = points_m[others] - points_m[index]
            spreads_m2 = covariances_m2[others] + covariances_m2[index] + drift_m2
            distances = (offsets_m * np.linalg.solve(spreads_m2, offsets_m[..., None])[..., 0]).sum(
                1
            )
            alike = labels[others] == labels[index]
            support, chance = np.zeros(len(others)), 0.0
            for near in range(max(index - NEIGHBOURS, first_new), index + NEIGHBOURS + 1):
                if near != index and near < len(objects):
                    theirs = nearby(near)
                    theirs = theirs[(labels[theirs] == labels[near]) & (theirs != near)]
                    gaps_m = (points_m[theirs] - points_m[near])[:, None, :2] - offsets_m[:, :2]
                    support += (np.linalg.norm(gaps_m, axis=2) < agreement_m).any(0)
                    chance += len(theirs) * (agreement_m / MAX_DRIFT_M) ** 2
            supported = support >= MIN_SUPPORT + SUPPORT_IN_CHANCES * chance
            supported &= np.abs(offsets_m[:, 2]) < 3 * np.sqrt(spreads_m2[:, 2, 2])
            allowed = supported | (distances < np.where(alike, GATE, OTHER_CLASS_GATE))
            if allowed.any():
                best = np.lexsort((distances, ~alike, -support * supported, ~allowed))[0]
                matches.append(Match(index, int(others[best]), bool(supported[best])))
                spans[others[best]] += spans[index]
                continue
        cells[tuple(cell(index))].append(index)
    return matches


def _covariances_m2(objects: Sequence[SurveyObject]) -> Floats:
    bests = [one.best for one in objects if one.best]
    return np.reshape(
        [
            best.covariance_m2
            + np.eye(3) * (CUT_CENTRE_SHARE * best.size_m * (not best.is_whole)) ** 2
            for best in bests
        ],
        (-1, 3, 3),
    )


def merged(objects: Sequence[SurveyObject], matches: Sequence[Match]) -> list[SurveyObject]:
    for match in matches:
        objects[match.earlier].absorb(objects[match.later])
    absorbed = {match.later for match in matches}
    return [one for index, one in enumerate(objects) if index not in absorbed]
