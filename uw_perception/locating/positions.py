"""Where detected objects are, from a depth image, a flat seabed or their known size."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from uw_perception.common.arrays import Floats, Ints
from uw_perception.detect.masking import is_whole
from uw_perception.locating.lens import Lens
from uw_perception.locating.pose import Pose

# Standard deviations: of a range as a share of it, of the seabed's relief, of a box's centre as a
# share of its size, and of the vehicle's attitude.
RANGE_SHARE, RELIEF_M, CENTRE_SHARE, ATTITUDE_RAD = 0.02, 0.05, 0.1, math.radians(0.5)
# Of a box's longer side as a share of it, with the object turned a little away.
SIDE_SHARE = 0.1
# Flatter than this, a degree of pitch moves the point by a tenth of its range.
MIN_GRAZING_RAD = math.radians(10)
MAX_RANGE_M = 30.0
# Depth is read on a grid over the middle half of a box, and needs this share of valid points.
DEPTH_GRID = np.linspace(0.25, 0.75, 5)
MIN_VALID_SHARE = 0.2
# The centre, then the middles of the left, right, top and bottom sides, from x1, y1, x2, y2.
_BOX_POINTS = np.array(
    [[1, 0, 2, 0, 0, 0, 1, 0, 1, 0], [0, 1, 0, 1, 0, 1, 0, 2, 0, 0],
     [1, 0, 0, 0, 2, 0, 1, 0, 1, 0], [0, 1, 0, 1, 0, 1, 0, 0, 0, 2]]
) / 2  # fmt: skip


class Plane(NamedTuple):
    """The points p for which normal @ p is the distance."""

    normal: Floats
    distance_m: float

    @classmethod
    def level(cls, camera: Pose, z_m: float) -> "Plane":
        """In the optical frame. `camera` is its pose in a frame whose z is vertical, up or down."""
        drop_m = z_m - camera.origin_m[2]
        return cls(camera.rotation[2] * np.sign(drop_m), abs(drop_m))

    @classmethod
    def fit(cls, points_m: Floats) -> "Plane":
        centre_m = points_m.mean(0)
        normal = np.linalg.svd(points_m - centre_m, full_matrices=False)[2][2]
        return cls(normal * np.sign(normal @ centre_m), abs(float(normal @ centre_m)))


@dataclass(frozen=True)
class Positions:
    """Only of the boxes that could be placed; `indices` says which those are."""

    indices: Ints
    points_m: Floats  # N×3
    covariances_m2: Floats  # N×3×3
    sizes_wh_m: Floats  # N×2, across the line of sight

    def moved(self, pose: Pose) -> "Positions":
        covariances_m2 = pose.rotation @ self.covariances_m2 @ pose.rotation.T
        return Positions(self.indices, pose.apply(self.points_m), covariances_m2, self.sizes_wh_m)

    def filled_from(self, other: "Positions") -> "Positions":
        """With the boxes that only `other` could place."""
        indices, rows = np.unique(np.append(self.indices, other.indices), return_index=True)
        return Positions(
            indices,
            np.vstack([self.points_m, other.points_m])[rows],
            np.vstack([self.covariances_m2, other.covariances_m2])[rows],
            np.vstack([self.sizes_wh_m, other.sizes_wh_m])[rows],
        )


def bearings(boxes_xyxy: Floats, lens: Lens) -> Floats:
    """N×3 unit vectors to the boxes' centres, in the optical frame."""
    return lens.rays(boxes_xyxy @ _BOX_POINTS[:, :2])


def on_seabed(boxes_xyxy: Floats, lens: Lens, camera: Pose, seabed_z_m: float) -> Positions:
    """In the optical frame, on `Plane.level`."""
    down, distance_m = Plane.level(camera, seabed_z_m)
    distances_m = np.full(len(boxes_xyxy), distance_m)
    errors_m = np.hypot(RANGE_SHARE * distances_m, RELIEF_M)
    return _on_planes(boxes_xyxy, lens, down, distances_m, errors_m)


def by_depth(
    boxes_xyxy: Floats, lens: Lens, depth: Floats, unit_m: float, frame_wh: tuple[int, ...]
) -> Positions:
    """In the optical frame. `depth` is along z, covers the frame, and may have another size."""
    scaled = boxes_xyxy * np.tile(np.divide(depth.shape[::-1], frame_wh), 2)
    xs, ys = (
        (scaled[:, a, None] + DEPTH_GRID * (scaled[:, a + 2] - scaled[:, a])[:, None]).astype(int)
        for a in range(2)
    )
    samples_m = (
        depth[ys[:, :, None], xs[:, None]].reshape(len(scaled), len(DEPTH_GRID) ** 2) * unit_m
    )
    valid = np.isfinite(samples_m) & (samples_m > 0)
    counts = valid.sum(1)
    medians_m = np.sort(np.where(valid, samples_m, np.inf), 1)[np.arange(len(counts)), counts // 2]
    medians_m = np.where(counts >= MIN_VALID_SHARE * valid.shape[1], medians_m, 0.0)
    return _on_planes(boxes_xyxy, lens, lens.rectification[2], medians_m, RANGE_SHARE * medians_m)


def by_size(
    boxes_xyxy: Floats, lens: Lens, sizes_m: Floats, frame_wh: tuple[int, ...]
) -> Positions:
    """In the optical frame, for objects that face the camera. A size is the longer side, or 0."""
    rays = lens.rays(boxes_xyxy @ _BOX_POINTS).reshape(-1, 5, 3)
    flat = rays[..., :2] / rays[..., 2:]
    sides = np.linalg.norm(flat[:, [2, 4]] - flat[:, [1, 3]], axis=2)
    distances_m = sizes_m * is_whole(boxes_xyxy, frame_wh) / sides.max(1).clip(1e-9)
    placed = _on_planes(boxes_xyxy, lens, np.eye(3)[2], distances_m, SIDE_SHARE * distances_m)
    return replace(placed, sizes_wh_m=(sides * distances_m[:, None])[placed.indices])


def _on_planes(
    boxes_xyxy: Floats, lens: Lens, normal: Floats, distances_m: Floats, errors_m: Floats
) -> Positions:
    """Where each box's ray meets a plane that lies at its distance along `normal`."""
    rays = lens.rays(boxes_xyxy @ _BOX_POINTS).reshape(-1, 5, 3)
    slopes = rays[:, 0] @ normal
    meets = (slopes > math.sin(MIN_GRAZING_RAD)) & (distances_m > 0)
    indices = np.flatnonzero(meets & (distances_m <= MAX_RANGE_M * slopes))
    rays, slopes = rays[indices], slopes[indices, None]
    ranges_m, centres = distances_m[indices, None] / slopes, rays[:, 0]
    angles_rad = np.linalg.norm(rays[:, [2, 4]] - rays[:, [1, 3]], axis=2)

    # An error of distance moves the point along its ray; one of bearing slides it over the plane.
    along = centres * errors_m[indices, None] / slopes
    bearing_m = ranges_m * np.hypot(CENTRE_SHARE * angles_rad.mean(1, keepdims=True), ATTITUDE_RAD)
    slide = (np.eye(3) - (centres / slopes)[:, :, None] * normal) * bearing_m[:, None]
    covariances_m2 = along[:, :, None] * along[:, None] + slide @ slide.transpose(0, 2, 1)
    return Positions(indices, centres * ranges_m, covariances_m2, angles_rad * ranges_m)
