"""Latitude and longitude (WGS 84) for a dive's fixed frame."""

import math
from typing import NamedTuple

import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.locating.pose import Pose

EQUATOR_RADIUS_M, ECCENTRICITY_SQUARED = 6_378_137.0, 6.69437999014e-3
# Fixes show which way a frame points only if they spread this far, and well beyond their scatter.
MIN_SPREAD_M, MIN_SPREAD_IN_ERRORS = 0.3, 2.0
OUTLIER_IN_MEDIANS = 4.0
# Into east, north and up, from the axes that REP 103 gives a frame whose z is up, or down.
ASSUMED_AXES = {True: np.eye(3), False: np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])}


def _metres_per_degree(latitude_deg: Floats | float) -> tuple[Floats, Floats]:
    """Of latitude and of longitude."""
    latitude_rad = np.radians(latitude_deg)
    flattening = 1 - ECCENTRICITY_SQUARED * np.sin(latitude_rad) ** 2
    across_m = math.radians(EQUATOR_RADIUS_M) / np.sqrt(flattening)
    return across_m * (1 - ECCENTRICITY_SQUARED) / flattening, across_m * np.cos(latitude_rad)


def _wrapped(angles_deg: Floats) -> Floats:
    wrapped: Floats = (angles_deg + 180) % 360 - 180
    return wrapped


def east_north_m(places_deg: Floats, origin_deg: Floats) -> Floats:
    """N×2, from rows of latitude and longitude."""
    north_m = (places_deg[:, 0] - origin_deg[0]) * _metres_per_degree(origin_deg[0])[0]
    east_m = _wrapped(places_deg[:, 1] - origin_deg[1]) * _metres_per_degree(places_deg[:, 0])[1]
    return np.column_stack([east_m, north_m])


class Georeference(NamedTuple):
    """Where a fixed frame lies on the Earth."""

    origin_deg: Floats
    pose: Pose  # in a frame at that origin that points east, north and up
    error_m: float  # the fixes' scatter
    north_is_assumed: bool = False

    @classmethod
    def fit(cls, points_m: Floats, fixes_deg: Floats, z_up: bool) -> "Georeference":
        """From where the receiver was in the frame at each fix."""
        origin_deg, axes = fixes_deg[len(fixes_deg) // 2], ASSUMED_AXES[z_up]
        # As complex numbers, a turn is a product.
        ours, theirs = (
            xy @ (1, 1j) for xy in ((points_m @ axes.T)[:, :2], east_north_m(fixes_deg, origin_deg))
        )
        shifts = theirs - ours
        errors_m = np.abs(shifts - np.median(shifts.real) - 1j * np.median(shifts.imag))
        for _ in range(3):
            good = errors_m <= OUTLIER_IN_MEDIANS * np.median(errors_m) + 1e-6
            a, b = ours[good], theirs[good]
            turn = np.exp(1j * np.angle(np.vdot(a - a.mean(), b - b.mean())))
            errors_m = np.abs(theirs - b.mean() - turn * (ours - a.mean()))
        error_m = float(np.sqrt(np.mean(errors_m[good] ** 2)))
        needed_m = max(MIN_SPREAD_M, MIN_SPREAD_IN_ERRORS * error_m)
        if assumed := bool(len(a) < 3 or min(a.std(), b.std()) < needed_m):
            turn = 1 + 0j
        shift = b.mean() - turn * a.mean()
        about_z = np.array([[turn.real, -turn.imag, 0], [turn.imag, turn.real, 0], [0, 0, 1]])
        pose = Pose(about_z @ axes, np.array([shift.real, shift.imag, 0]))
        return cls(origin_deg, pose, error_m, assumed)

    def degrees(self, points_m: Floats) -> Floats:
        """Rows of latitude and longitude."""
        east_m, north_m, _ = self.pose.apply(points_m).T
        latitudes = self.origin_deg[0] + north_m / _metres_per_degree(self.origin_deg[0])[0]
        longitudes = self.origin_deg[1] + east_m / _metres_per_degree(latitudes)[1]
        return np.column_stack([latitudes, _wrapped(longitudes)])

    def pose_in(self, other: "Georeference") -> Pose:
        """Of our frame in the other's."""
        shift_m = np.append(east_north_m(self.origin_deg[None], other.origin_deg), 0)
        return self.pose.moved(Pose(np.eye(3), shift_m)).moved(other.pose.inverse())
