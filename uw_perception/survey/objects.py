"""What all the sightings of one object add up to."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.locating.pose import Pose

# A box that the frame's edge cuts says little about an object's centre and size.
CUT_WEIGHT = 1e-3
# Standard deviations of a size, as shares of it: of a whole box's side, and of a cut one's.
SIDE_SHARE, CUT_SIDE_SHARE = 0.05, 0.5


class Measurement(NamedTuple):
    """One sighting's position and size."""

    point_m: Floats
    covariance_m2: Floats
    size_m: float
    camera_m: Floats
    is_whole: bool

    @property
    def weight(self) -> float:
        return (1 if self.is_whole else CUT_WEIGHT) / float(self.covariance_m2.trace())

    @property
    def range_m(self) -> float:
        return math.dist(self.point_m, self.camera_m)


@dataclass
class TrackSpan:
    """The frames of one dive in which one track was detected."""

    dive: int
    number: int  # among the dive's
    first_frame: int
    frames: int = 0  # a bit for each, from the first

    def meets(self, other: "TrackSpan") -> bool:
        early, late = sorted((self, other), key=lambda span: span.first_frame)
        shift = late.first_frame - early.first_frame
        return self.dive == other.dive and bool(early.frames >> shift & late.frames)


@dataclass(eq=False)
class SurveyObject:
    """One track, or several that were merged."""

    spans: list[TrackSpan]
    votes: Counter[str] = field(default_factory=Counter)
    is_confirmed: bool = False  # by the tracker
    score: float = 0.0  # the best
    sightings: int = 0
    times_s: list[float] = field(default_factory=list)  # the first and last, if known
    thumbnail: Any = None
    thumbnail_merit: float = -math.inf
    # Of the sightings that were measured: the best, and weighted sums of x, y, z, size and size².
    best: Measurement | None = None
    sums: Floats = field(default_factory=lambda: np.zeros(5))
    weight: float = 0.0
    measured: int = 0
    farthest_m: float = 0.0

    @property
    def label(self) -> str:
        return max(self.votes, key=self.votes.__getitem__)

    @property
    def point_m(self) -> Floats:
        return self.sums[:3] / self.weight

    @property
    def size_m(self) -> float:
        return float(self.sums[3] / self.weight)

    @property
    def size_sd_m(self) -> float:
        """Errors of range and of the detector's habits do not average out."""
        assert self.best
        ray = (self.best.point_m - self.best.camera_m) / self.best.range_m**2
        side_share = SIDE_SHARE if self.best.is_whole else CUT_SIDE_SHARE
        scatter_m2 = max(self.sums[4] / self.weight - self.size_m**2, 0)
        share2 = ray @ self.best.covariance_m2 @ ray + side_share**2
        return math.sqrt(share2 * self.size_m**2 + scatter_m2)

    def see(self, frame: int, time_s: float | None, label: str, score: float) -> None:
        self.spans[0].frames |= 1 << frame - self.spans[0].first_frame
        self.votes[label] += score  # type: ignore[assignment]
        self.score, self.sightings = max(self.score, score), self.sightings + 1
        if time_s is not None:
            self.times_s = [(self.times_s or [time_s])[0], time_s]

    def measure(self, one: Measurement) -> None:
        weight = one.weight
        self.sums += weight * np.array([*one.point_m, one.size_m, one.size_m**2])
        self.weight, self.measured = self.weight + weight, self.measured + 1
        self.farthest_m = max(self.farthest_m, one.range_m)
        if self.best is None or weight > self.best.weight:
            self.best = one

    def absorb(self, other: "SurveyObject") -> None:
        assert self.best
        assert other.best
        self.spans += other.spans
        self.is_confirmed |= other.is_confirmed
        self.votes.update(other.votes)
        self.score, self.sightings = max(self.score, other.score), self.sightings + other.sightings
        times_s = sorted(self.times_s + other.times_s)
        self.times_s = times_s[:1] + times_s[-1:]
        if other.thumbnail_merit > self.thumbnail_merit:
            self.thumbnail, self.thumbnail_merit = other.thumbnail, other.thumbnail_merit
        self.best = max(self.best, other.best, key=lambda one: one.weight)
        self.sums, self.weight = self.sums + other.sums, self.weight + other.weight
        self.measured += other.measured
        self.farthest_m = max(self.farthest_m, other.farthest_m)

    def move(self, pose: Pose) -> None:
        if best := self.best:
            self.sums[:3] = pose.apply(self.point_m) * self.weight
            self.best = best._replace(
                point_m=pose.apply(best.point_m),
                camera_m=pose.apply(best.camera_m),
                covariance_m2=pose.rotation @ best.covariance_m2 @ pose.rotation.T,
            )
