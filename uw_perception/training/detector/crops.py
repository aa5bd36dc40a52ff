"""A crop of a scene, and a batch of crops as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from uw_perception.common.arrays import Floats, Ints, Pixels
from uw_perception.detect.letterbox import PAD_LEVEL
from uw_perception.training.detector.matching import Targets
from uw_perception.training.detector.scenes import Scene

PAD_BGR = (PAD_LEVEL,) * 3
MIN_VISIBLE_SHARE = 0.35
MIN_SIDE_PX = 3
# What is left of an object this many times the crop's side would teach boxes that are too small.
MAX_OVERSIZE = 1.25


@dataclass(frozen=True)
class Crop:
    """A zoomed, flipped or transposed view of part of a scene."""

    scene: Scene
    scene_to_crop: Floats  # 2×3
    size_wh: tuple[int, int]
    border: int = cv2.BORDER_CONSTANT

    def cut(self, image_bgr: Pixels) -> Pixels:
        """Cut this crop from the scene's image, or from a recoloured copy of it."""
        # Boxes count from a pixel's corner, OpenCV from its centre.
        matrix = self.scene_to_crop.copy()
        matrix[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5
        return cv2.warpAffine(
            image_bgr, matrix, self.size_wh, borderMode=self.border, borderValue=PAD_BGR
        )

    def to_scene(self, points_xy: Floats) -> Floats:
        linear, shift = self.scene_to_crop[:, :2], self.scene_to_crop[:, 2]
        scene_xy: Floats = (points_xy - shift) @ np.linalg.inv(linear).T
        return scene_xy

    def boxes(self) -> tuple[Floats, Ints, Floats]:
        """The visible boxes and their classes, then those to ignore, such as cut-off slivers."""
        count = len(self.scene.class_ids)
        corners = np.vstack([self.scene.boxes_xyxy, self.scene.ignored_xyxy]).reshape(-1, 2, 2)
        corners = np.sort(corners @ self.scene_to_crop[:, :2].T + self.scene_to_crop[:, 2], 1)
        clipped = corners.clip(0, self.size_wh)
        sides = clipped[:, 1] - clipped[:, 0]
        whole_sides = corners[:, 1] - corners[:, 0]
        visible = sides.prod(1) >= MIN_VISIBLE_SHARE * whole_sides.prod(1)
        visible &= (whole_sides / self.size_wh).max(1) <= MAX_OVERSIZE
        visible &= sides.min(1) >= MIN_SIDE_PX
        visible[count:] = False
        boxes_xyxy = clipped.reshape(-1, 4)
        slivers = ~visible & (sides.min(1) > 0)
        return boxes_xyxy[visible], self.scene.class_ids[visible[:count]], boxes_xyxy[slivers]


def to_batch(images_bgr: Sequence[Pixels], device: torch.device) -> Tensor:
    """B×3×H×W floats in 0-255, channels-last in memory."""
    return torch.from_numpy(np.stack(images_bgr)).to(device).permute(0, 3, 1, 2).float()


def to_targets(crops: Sequence[Crop], device: torch.device) -> Targets:
    boxes, class_ids, slivers = zip(*(crop.boxes() for crop in crops), strict=True)

    def padded(rows: Sequence[Floats], dtype: torch.dtype) -> Tensor:
        table = np.zeros((len(rows), max(1, *map(len, rows)), *rows[0].shape[1:]))
        for i, row in enumerate(rows):
            table[i, : len(row)] = row
        return torch.from_numpy(table).to(device, dtype)

    return Targets(
        padded(boxes, torch.float32),
        padded([ids + 1 for ids in class_ids], torch.int64),
        padded([crop.scene.unlabelled for crop in crops], torch.bool),
        padded(slivers, torch.float32),
    )
