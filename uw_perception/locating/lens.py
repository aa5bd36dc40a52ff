"""From pixels to rays in the water, in the optical frame: x right, y down, z ahead."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.errors import PositionError

COEFFICIENT_COUNTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}
# OpenCV's default of five rounds leaves the corners of a wide lens degrees out.
CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 0.01)
# OpenCV 5 gave this function's job to undistortPoints.
_undistort: Any = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)


@dataclass(frozen=True)
class Lens:
    matrix: Floats
    distortion: Floats
    fisheye: bool = False
    # The water's refractive index, for a lens calibrated in air behind a flat port; otherwise 1.
    port_index: float = 1.0

    @classmethod
    def from_info(cls, info: Any, frame_wh: tuple[int, ...], port_index: float = 1.0) -> "Lens":
        """From a CameraInfo, with its binning and region of interest."""
        matrix, distortion = np.array(info.k, float).reshape(3, 3), np.array(info.d, float)
        if not (matrix[0, 0] > 0 and matrix[1, 1] > 0 and np.isfinite([*info.k, *info.d]).all()):
            raise PositionError("The CameraInfo is uncalibrated; calibrate the camera.")
        if not distortion.any():
            distortion = np.zeros(4)
        elif len(distortion) not in COEFFICIENT_COUNTS.get(info.distortion_model, ()):
            raise PositionError(
                f"The distortion model '{info.distortion_model}' with {len(distortion)} "
                f"coefficients is not one of: {', '.join(COEFFICIENT_COUNTS)}."
            )
        roi, bins = info.roi, np.maximum([info.binning_x, info.binning_y], 1)
        width, height = np.array([roi.width or info.width, roi.height or info.height]) // bins
        if (width, height) != frame_wh:
            raise PositionError(
                f"The CameraInfo is for {width}×{height}, but the frames are "
                f"{frame_wh[0]}×{frame_wh[1]}; calibrate at that resolution."
            )
        matrix[:2, 2] -= (roi.x_offset, roi.y_offset)
        matrix[:2] /= bins[:, None]
        return cls(matrix, distortion, info.distortion_model == "equidistant", port_index)

    def rays(self, points_xy: Floats) -> Floats:
        """N×3 unit vectors. Boxes count from a pixel's corner, calibrations from its centre."""
        points = points_xy.reshape(-1, 1, 2).astype(float) - 0.5
        if self.fisheye:
            flat = cv2.fisheye.undistortPoints(points, self.matrix, self.distortion)
        else:
            flat = _undistort(
                points, self.matrix, self.distortion, R=None, P=None, criteria=CONVERGED
            )
        flat = flat.reshape(-1, 2)
        # Snell's law scales a ray's sideways part.
        sideways = flat / (np.sqrt(1 + (flat * flat).sum(1, keepdims=True)) * self.port_index)
        return np.column_stack([sideways, np.sqrt(1 - (sideways * sideways).sum(1))])
