"""From pixels to rays in the water, in the optical frame: x right, y down, z ahead."""

import re
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.errors import PositionError

PROJECTIONS = ("auto", "raw", "rectified")
RECTIFIED_WORDS = {"rect", "rectified", "undistorted"}
# The widest fisheye lenses have about 0.25.
MIN_FOCAL_LENGTH_IN_WIDTHS = 0.05
COEFFICIENT_COUNTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
# OpenCV's default of five rounds leaves the corners of a wide lens degrees out.
CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 0.01)
# OpenCV 5 gave this function's job to undistortPoints.
_undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)


def is_rectified(image_topic: str, projection: str = "auto") -> bool:
    """`projection` is one of PROJECTIONS; "auto" goes by the words in the topic's name."""
    if projection == "auto":
        return bool(RECTIFIED_WORDS & set(re.findall("[a-z]+", image_topic.lower())))
    return projection == "rectified"


@dataclass(frozen=True)
class Lens:
    """A calibrated camera's geometry, for frames of one size."""

    matrix: Floats
    distortion: Floats
    fisheye: bool = False
    # The water's refractive index, for a lens calibrated in air behind a flat port; otherwise 1.
    port_index: float = 1.0
    # Turns the optical frame into the image's, which differs for a rectified stereo pair.
    rectification: Floats = field(default_factory=lambda: np.eye(3))

    @classmethod
    def from_info(
        cls, info: Any, frame_wh: tuple[int, ...], port_index: float = 1.0, rectified: bool = False
    ) -> "Lens":
        """From a CameraInfo, with its binning and region of interest."""
        name, matrix, turn = "K", np.array(info.k, float).reshape(3, 3), np.eye(3)
        distortion = np.array(info.d, float)
        # A driver that rectifies by itself may fill in K alone.
        if rectified and (np.any(info.p) or distortion.any()):
            name, matrix = "P", np.array(info.p, float).reshape(3, 4)[:, :3].copy()
            turn = np.array(info.r, float).reshape(3, 3) if np.any(info.r) else turn
            distortion = np.zeros(4)
        roi, bins = info.roi, np.maximum([info.binning_x, info.binning_y], 1)
        width, height = np.array([roi.width or info.width, roi.height or info.height]) // bins
        if fault := _fault(info, name, matrix, distortion, turn):
            raise PositionError("calibration", fault)
        if (width, height) != frame_wh:
            raise PositionError(
                "calibration",
                f"The CameraInfo is for {width}×{height}, but the frames are "
                f"{frame_wh[0]}×{frame_wh[1]}; calibrate at that resolution.",
            )
        matrix[:2, 2] -= (roi.x_offset, roi.y_offset)
        matrix[:2] /= bins[:, None]
        fisheye = name == "K" and info.distortion_model == "equidistant"
        return cls(
            matrix, distortion if distortion.any() else np.zeros(4), fisheye, port_index, turn
        )

    def rays(self, points_xy: Floats) -> Floats:
        """N×3 unit vectors. Boxes count from a pixel's corner, calibrations from its centre."""
        if not points_xy.size:
            return np.zeros((0, 3))
        points = points_xy.reshape(-1, 1, 2).astype(float) - 0.5
        if self.fisheye:
            flat = cv2.fisheye.undistortPoints(points, self.matrix, self.distortion)
        else:
            flat = _undistort(
                points, self.matrix, self.distortion, R=None, P=None, criteria=CONVERGED
            )
        in_air = flat.reshape(-1, 2) @ self.rectification[:2] + self.rectification[2]
        # Snell's law scales a ray's sideways part.
        sideways = in_air[:, :2] / (np.linalg.norm(in_air, axis=1)[:, None] * self.port_index)
        return np.column_stack([sideways, np.sqrt(1 - (sideways * sideways).sum(1))])

    def pixels(self, points_m: Floats) -> Floats:
        """The reverse of `rays`. What lies outside the field of view may land anywhere."""
        sideways = points_m[:, :2] / np.linalg.norm(points_m, axis=1)[:, None] * self.port_index
        ahead = np.sqrt((1 - (sideways * sideways).sum(1)).clip(1e-4))
        in_air = np.column_stack([sideways, ahead]) @ self.rectification.T
        project: Any = cv2.fisheye.projectPoints if self.fisheye else cv2.projectPoints
        found = project(in_air[:, None], np.zeros(3), np.zeros(3), self.matrix, self.distortion)
        points_xy: Floats = found[0].reshape(-1, 2) + 0.5
        return points_xy


def _fault(info: Any, name: str, matrix: Floats, distortion: Floats, turn: Floats) -> str | None:
    focal_px, centre_xy = matrix.diagonal()[:2].min(), matrix[:2, 2]
    size_wh = (info.width, info.height)
    if not (focal_px > 0 and np.isfinite([*matrix.flat, *distortion]).all()):
        return f"The CameraInfo is uncalibrated: its {name} is not filled in. Calibrate the camera."
    if focal_px < MIN_FOCAL_LENGTH_IN_WIDTHS * max(size_wh):
        return (
            f"The CameraInfo is uncalibrated: its {name} is the identity or another placeholder, "
            f"with a focal length of {focal_px:g} pixels. Calibrate the camera."
        )
    # Rectifying a stereo pair may move the principal point anywhere.
    if name == "K" and all(size_wh) and not ((centre_xy > 0) & (centre_xy < size_wh)).all():
        return (
            f"The CameraInfo's principal point, {centre_xy[0]:g}, {centre_xy[1]:g}, lies outside "
            f"its {info.width}×{info.height} image. Calibrate the camera."
        )
    if not np.allclose(turn @ turn.T, np.eye(3), atol=0.01):
        return "The CameraInfo's R is not a rotation. Calibrate the camera."
    if distortion.any() and len(distortion) not in COEFFICIENT_COUNTS.get(
        info.distortion_model, ()
    ):
        return (
            f"The distortion model '{info.distortion_model}' with {len(distortion)} "
            f"coefficients is not one of: {', '.join(COEFFICIENT_COUNTS)}."
        )
    return None
