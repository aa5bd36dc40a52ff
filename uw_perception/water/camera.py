"""A camera that flies over the procedural seabed and sees it through water."""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import areas
from uw_perception.water.formation import JERLOV_TYPES, transmission_and_veil
from uw_perception.water.seabed import PX_PER_M, SIDE_PX, make_seabed

ALTITUDE_M = 1.3
TILT_FROM_NADIR_RAD = math.radians(35)
FOCAL_LENGTH_IN_WIDTHS = 0.85
SPEED_M_PER_S = 0.25
SWAY_M = 0.2
# After this long the camera is back where it began.
LAP_S = SIDE_PX / PX_PER_M / SPEED_M_PER_S
# Daylight has come this far through the water before it meets the seabed.
DEPTH_M = 4.0
BACKGROUND_LEVEL = 0.6
# Sediment near the seabed dims a path as much as this many times its length of clear water.
TURBIDITY = 2.5
MIN_VISIBLE_SHARE = 0.3


@dataclass(frozen=True)
class View:
    image_bgr: Pixels
    boxes_xyxy: Floats
    labels: list[str]
    # Of each box's animal. The seabed repeats, so this tells apart its copies too.
    centres_m: Floats  # N×3: to the right, astern and down from where the camera began
    camera_m: Floats


def _position_m(time_s: float) -> Floats:
    return np.array([SWAY_M * math.sin(math.tau * time_s / LAP_S), -SPEED_M_PER_S * time_s])


def simulated_poses(time_s: float) -> dict[str, tuple[list[float], list[float]]]:
    """Quaternion (xyzw) and origin of the optical frame and of the altimeter, by their frame ids.

    They are in a frame whose x is ahead and whose z is up. The altimeter reads ALTITUDE_M.
    """
    right_m, astern_m = _position_m(time_s).tolist()
    origin_m, root = [-astern_m, -right_m, 0.0], math.sqrt(0.5)
    cos, sin = (root * part(TILT_FROM_NADIR_RAD / 2) for part in (math.cos, math.sin))
    return {
        "camera": ([cos, -cos, sin, -sin], origin_m),
        "altimeter": ([0.0, root, 0.0, root], origin_m),
    }


class SimulatedCamera:
    def __init__(
        self, size_wh: tuple[int, int] = (1280, 720), water: str = "1", seed: int = 0
    ) -> None:
        self._size_wh = width, height = size_wh
        self._seabed = make_seabed(seed)
        focal_px = FOCAL_LENGTH_IN_WIDTHS * max(size_wh)
        self.lens = np.array([[focal_px, 0, width / 2], [0, focal_px, height / 2], [0, 0, 1]])
        cos, sin = math.cos(TILT_FROM_NADIR_RAD), math.sin(TILT_FROM_NADIR_RAD)
        # A pixel's ray, in axes that point to the right, astern and down.
        self.rotation = np.array([[1, 0, 0], [0, cos, -sin], [0, sin, cos]])
        self._pixel_to_ray = self.rotation @ np.linalg.inv(self.lens)

        # Range changes slowly across the frame, so a coarse grid of it is enough.
        x, y = np.meshgrid(np.linspace(0, width, 64), np.linspace(0, height, 64))
        rays = np.dstack([x, y, np.ones_like(x)]) @ self._pixel_to_ray.T
        range_m = ALTITUDE_M * np.linalg.norm(rays, axis=2, keepdims=True) / rays[..., 2:]
        survival_bgr = np.array(JERLOV_TYPES[water])
        daylight_bgr = (survival_bgr / survival_bgr.max()) ** DEPTH_M
        transmission, veil = transmission_and_veil(
            TURBIDITY * range_m, survival_bgr, BACKGROUND_LEVEL * daylight_bgr**2
        )
        self._gain, self._veil = (
            cv2.convertScaleAbs(cv2.resize(part.astype(np.float32), size_wh), alpha=255)
            for part in (transmission * daylight_bgr, veil)
        )

    def view(self, time_s: float) -> View:
        position_m = _position_m(time_s)
        x_px, y_px = position_m * PX_PER_M % SIDE_PX
        reach_px = ALTITUDE_M * PX_PER_M
        to_seabed = (
            np.array([[reach_px, 0, x_px], [0, reach_px, y_px], [0, 0, 1]]) @ self._pixel_to_ray
        )
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        clear_bgr = cv2.warpPerspective(
            self._seabed.image_bgr, to_seabed, self._size_wh, None, flags, cv2.BORDER_WRAP
        )
        image_bgr = cv2.add(cv2.multiply(clear_bgr, self._gain, scale=1 / 255), self._veil)
        boxes_xyxy, labels, centres_px = self._true_boxes(np.linalg.inv(to_seabed))
        centres_m = position_m + (centres_px - (x_px, y_px)) / PX_PER_M
        centres_m = np.column_stack([centres_m, np.full(len(labels), ALTITUDE_M)])
        return View(image_bgr, boxes_xyxy, labels, centres_m, np.append(position_m, 0))

    def _true_boxes(self, to_frame: Floats) -> tuple[Floats, list[str], Floats]:
        animals = self._seabed.animals
        outlines = np.concatenate([animal.outline_px for animal in animals])
        starts = np.cumsum([0] + [len(animal.outline_px) for animal in animals[:-1]])
        middles = (
            np.minimum.reduceat(outlines, starts) + np.maximum.reduceat(outlines, starts)
        ) / 2
        boxes, labels, centres = [], [], []
        for tile in itertools.product((-SIDE_PX, 0, SIDE_PX), repeat=2):
            points = np.column_stack([outlines + tile, np.ones(len(outlines))]) @ to_frame.T
            xy = points[:, :2] / points[:, 2:] + 0.5
            whole = np.hstack([np.minimum.reduceat(xy, starts), np.maximum.reduceat(xy, starts)])
            clipped = whole.clip(0, self._size_wh * 2)
            ahead = np.minimum.reduceat(points[:, 2], starts) > 0
            seen = ahead & (areas(clipped) > MIN_VISIBLE_SHARE * areas(whole))
            boxes.append(clipped[seen])
            centres.append(middles[seen] + tile)
            labels += [animals[i].label for i in np.flatnonzero(seen)]
        return np.concatenate(boxes), labels, np.concatenate(centres)
