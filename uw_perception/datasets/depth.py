"""Depth maps as they come, or a guess at one, as metres for each pixel of an image."""

from pathlib import Path

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.enhance.classical import filters
from uw_perception.enhance.classical.levels import stretch, to_unit
from uw_perception.errors import InputError
from uw_perception.frames.images import shrink_to

UNITS_M = {"mm": 0.001, "cm": 0.01, "m": 1.0}
# Of a scene's median. Outside this, the unit is more likely wrong than the scene odd.
PLAUSIBLE_M = (0.3, 30.0)
# What a map with no scale is spread over.
NEAR_M, FAR_M = 1.0, 5.0
MAX_HOLE_SHARE = 0.8
MAX_ASPECT_ERROR = 0.03
GUESS_SIDE_PX = 128


def read_range_m(path: Path, size_wh: tuple[int, ...], unit: str | None, disparity: bool) -> Floats:
    """With no `unit`, 16-bit values are millimetres and floats metres, as in ROS (REP 118)."""
    content = np.fromfile(path, np.uint8)
    stored = cv2.imdecode(content, cv2.IMREAD_UNCHANGED) if content.size else None
    if stored is None:
        raise InputError(f"{path} cannot be read as a depth image")
    if stored.ndim == 3:
        if np.ptp(stored[..., :3], 2).any():
            raise InputError(f"{path} is a coloured picture of depth, not its values")
        stored = stored[..., 0]
    height, width = stored.shape
    if abs(width * size_wh[1] / (height * size_wh[0]) - 1) > MAX_ASPECT_ERROR:
        raise InputError(
            f"{path} is {width}×{height}, which has other proportions than its "
            f"{size_wh[0]}×{size_wh[1]} image"
        )
    # Sensors mark a hole with zero, NaN or their largest value.
    holes = ~np.isfinite(stored) | (stored <= 0) | (stored == 65535)
    if holes.mean() > MAX_HOLE_SHARE:
        raise InputError(f"{path} is {holes.mean():.0%} holes")
    _, nearest = cv2.distanceTransformWithLabels(
        holes.astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    values: Floats = cv2.resize(stored[~holes].astype(np.float32)[nearest - 1], size_wh)
    if disparity:
        return _from_nearness(stretch(values).clip(0, 1))
    if stored.dtype == np.uint8 and not unit:
        return np.asarray(NEAR_M + (FAR_M - NEAR_M) * stretch(values).clip(0, 1))
    unit = unit or ("m" if stored.dtype.kind == "f" else "mm")
    range_m: Floats = values * UNITS_M[unit]
    if not PLAUSIBLE_M[0] <= (median_m := np.median(range_m)) <= PLAUSIBLE_M[1]:
        raise InputError(
            f"{path}, read as {unit}, has a median depth of {median_m:.3g} m; give its real unit "
            "with --depth-unit"
        )
    return range_m


def guess_range_m(image_bgr: Pixels) -> Floats:
    """A rough prior, not a measurement: what is low in the frame, and sharp, is near."""
    luma = filters.luma(to_unit(shrink_to(image_bgr, GUESS_SIDE_PX)[0]))
    sharpness = filters.window_mean(np.abs(cv2.Laplacian(luma, -1)), 15)
    lowness = np.linspace(0, 1, len(luma), dtype=np.float32)[:, None]
    nearness = filters.guided_filter(luma, 0.75 * lowness + 0.25 * stretch(sharpness), 25)
    return cv2.resize(_from_nearness(stretch(nearness).clip(0, 1)), image_bgr.shape[1::-1])


def _from_nearness(nearness: Floats) -> Floats:
    return 1 / (1 / FAR_M + (1 / NEAR_M - 1 / FAR_M) * nearness)
