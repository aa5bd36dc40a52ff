"""Where one coordinate frame is in another."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.errors import PositionError

Numbers = Sequence[float] | Floats


class Pose(NamedTuple):
    """Takes a frame's points into its parent's: rotation @ point + origin."""

    rotation: Floats
    origin_m: Floats

    @classmethod
    def from_quaternion(cls, xyzw: Numbers, origin_m: Numbers) -> "Pose":
        length = math.hypot(*xyzw)
        if not (length and math.isfinite(length + sum(origin_m))):
            raise PositionError("transform", "A transform has an empty rotation, or holds NaN.")
        x, y, z, w = (float(part) / length for part in xyzw)
        cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
        return cls(np.eye(3) + 2 * w * cross + 2 * cross @ cross, np.array(origin_m, float))

    @classmethod
    def from_transform(cls, transform: Any) -> "Pose":
        """From a geometry_msgs Transform."""
        turn, shift = transform.rotation, transform.translation
        return cls.from_quaternion((turn.x, turn.y, turn.z, turn.w), (shift.x, shift.y, shift.z))

    def apply(self, points_m: Floats) -> Floats:
        moved_m: Floats = points_m @ self.rotation.T + self.origin_m
        return moved_m

    def moved(self, parent: "Pose") -> "Pose":
        """In the frame that `parent`, the pose of our own parent, is given in."""
        return Pose(parent.rotation @ self.rotation, parent.apply(self.origin_m))

    def inverse(self) -> "Pose":
        return Pose(self.rotation.T, -self.origin_m @ self.rotation)

    @property
    def quaternion_xyzw(self) -> list[float]:
        axis = cv2.Rodrigues(self.rotation)[0].ravel()
        half_rad = np.linalg.norm(axis) / 2
        return [*(axis * np.sinc(half_rad / np.pi) / 2).tolist(), float(np.cos(half_rad))]


IDENTITY = Pose(np.eye(3), np.zeros(3))
# Given a parent frame, a child frame and a stamp in nanoseconds. It raises PositionError.
PoseAt = Callable[[str, str, int], Pose]
