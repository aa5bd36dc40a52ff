"""The part of the seabed that a frame shows."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely

from uw_perception.common.arrays import Floats
from uw_perception.locating.lens import Lens
from uw_perception.locating.pose import Pose
from uw_perception.locating.positions import MAX_RANGE_M, MIN_GRAZING_RAD, Plane

POINTS_A_SIDE = 8
# As shares of a footprint's size: how far its outline may be off, and how far it moves before it
# is a new one.
TOLERANCE_SHARE, MOVE_SHARE = 0.002, 0.04


def outline_in_frame(clear: Floats | None) -> Floats:
    """Points around the clear part of a frame, as shares of its width and height."""
    outline = shapely.box(0, 0, 1, 1)
    if clear is not None:
        rings = cv2.findContours(
            (clear > 0.5).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )[0]
        ring = max(rings, key=cv2.contourArea, default=np.zeros((0, 1, 2)))
        if len(ring) > 2:
            outline = shapely.Polygon(ring[:, 0] / (len(clear) - 1)).simplify(TOLERANCE_SHARE)
    points: Floats = shapely.get_coordinates(
        shapely.segmentize(outline.exterior, 1 / POINTS_A_SIDE)
    )
    return points


@dataclass
class Footprint:
    """Of one frame, and of those after it that showed nearly the same."""

    lens: Lens
    frame_wh: tuple[int, ...]
    camera: Pose  # in the fixed frame
    seabed: Plane  # in the optical frame
    outline_m: Floats  # N×3, in the fixed frame
    frames: int = 0
    picture: Any = None  # where its enhanced frame is kept, if it is

    @classmethod
    def of(
        cls, outline: Floats, lens: Lens, frame_wh: tuple[int, ...], camera: Pose, seabed: Plane
    ) -> "Footprint | None":
        """It ends where objects no longer get a position. None if the seabed is not in view."""
        rays, (normal, distance_m) = lens.rays(outline * frame_wh), seabed
        slopes = (rays @ normal)[:, None]
        least = max(math.sin(MIN_GRAZING_RAD), distance_m / MAX_RANGE_M)
        if not (slopes > least).any():
            return None
        across = rays - slopes * normal
        across /= np.linalg.norm(across, axis=1, keepdims=True).clip(1e-9)
        slopes = slopes.clip(least, 1)
        points_m = distance_m * (normal + across * np.sqrt(1 - slopes**2) / slopes)
        return cls(lens, frame_wh, camera, seabed, camera.apply(points_m))

    @property
    def size_m(self) -> float:
        """The side of a square of its area, seen from above."""
        x, y = (self.outline_m[:, :2] - self.outline_m[0, :2]).T
        return math.sqrt(abs(x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2)

    def shift_share(self, other: "Footprint") -> float:
        """How far the outline has moved, in sizes."""
        moves_m = np.linalg.norm(self.outline_m - other.outline_m, axis=1)
        return float(moves_m.mean()) / max(self.size_m, 1e-6)

    def polygon(self) -> Any:
        drawn = shapely.Polygon(self.outline_m[:, :2]).simplify(TOLERANCE_SHARE * self.size_m)
        return drawn if drawn.is_valid else drawn.buffer(0)

    def move(self, pose: Pose) -> None:
        self.camera, self.outline_m = self.camera.moved(pose), pose.apply(self.outline_m)
