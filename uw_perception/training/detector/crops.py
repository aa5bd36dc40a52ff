"""Labelled scenes kept decoded, and the random crops that training takes of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from uw_perception.common.arrays import Floats, Ints, Pixels
from uw_perception.datasets.labels import Annotation
from uw_perception.datasets.reading import Dataset
from uw_perception.detect.letterbox import PAD_LEVEL, scale_to
from uw_perception.errors import InputError
from uw_perception.frames.images import read_image_bgr
from uw_perception.training.detector.matching import Truth
from uw_perception.training.image_store import keep_image

PAD_BGR = (PAD_LEVEL,) * 3
MIN_VISIBLE_SHARE = 0.35
MIN_SIDE_PX = 3
AIMED_SHARE = 0.7
# Upright frames reach the detector transposed. This share of crops is turned the other way.
TURNED_SHARE = 0.15
ZOOM_RANGE = (0.65, 1.5)


@dataclass(frozen=True)
class Scene:
    image_bgr: Pixels
    boxes_xyxy: Floats
    class_ids: Ints  # into the detector's classes, from 0
    unlabelled: Ints  # a flag for each of the detector's classes
    ignored_xyxy: Floats = field(default_factory=lambda: np.zeros((0, 4), np.float32))


@dataclass(frozen=True)
class Crop:
    scene: Scene
    scene_to_crop: Floats  # 2×3
    side_px: int
    border: int = cv2.BORDER_CONSTANT

    def cut(self, image_bgr: Pixels) -> Pixels:
        """Cut this crop from the scene's image, or from a recoloured copy of it."""
        # Boxes count from a pixel's corner, OpenCV from its centre.
        matrix = self.scene_to_crop.copy()
        matrix[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5
        return cv2.warpAffine(
            image_bgr, matrix, (self.side_px,) * 2, borderMode=self.border, borderValue=PAD_BGR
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
        clipped = corners.clip(0, self.side_px)
        sides = clipped[:, 1] - clipped[:, 0]
        visible = sides.prod(1) >= MIN_VISIBLE_SHARE * (corners[:, 1] - corners[:, 0]).prod(1)
        visible &= sides.min(1) >= MIN_SIDE_PX
        visible[count:] = False
        boxes_xyxy = clipped.reshape(-1, 4)
        slivers = ~visible & (sides.min(1) > 0)
        return boxes_xyxy[visible], self.scene.class_ids[visible[:count]], boxes_xyxy[slivers]


# For each of the detector's classes, in lower case: its id, and whether a dataset labels it.
ClassTable = Mapping[str, tuple[int, bool]]


def class_table(root: Path, labelled: Sequence[str], classes: Sequence[str]) -> ClassTable:
    own = {name.casefold() for name in labelled}
    table = {name.casefold(): (i, name.casefold() in own) for i, name in enumerate(classes)}
    if strangers := [name for name in labelled if name.casefold() not in table]:
        raise InputError(
            f"{root} has classes that the detector lacks: {', '.join(strangers)}. "
            f"The detector knows: {', '.join(classes)}."
        )
    return table


def to_scene(
    scaled_bgr: Pixels, stored_wh: Sequence[int], item: Annotation | None, table: ClassTable
) -> Scene:
    item = item or Annotation("", ())
    boxes_xyxy = item.boxes_xyxy(stored_wh) * np.tile(
        np.divide(scaled_bgr.shape[1::-1], stored_wh), 2
    )
    class_ids = np.array([table[box.label.casefold()][0] for box in item.boxes], np.int64)
    optional = np.array([box.optional for box in item.boxes], bool)
    unlabelled = np.array([not labelled for _, labelled in table.values()], bool)
    return Scene(
        scaled_bgr, boxes_xyxy[~optional], class_ids[~optional], unlabelled, boxes_xyxy[optional]
    )


def load_scenes(dataset: Dataset, classes: Sequence[str], input_wh: Sequence[int]) -> list[Scene]:
    """Decode a dataset at the scale at which the detector would see it."""
    table, scenes = class_table(dataset.root, dataset.classes, classes), []
    for path, item in tqdm(
        dataset.images, f"Reading {dataset.root.name}", leave=False, disable=None
    ):
        image_bgr = read_image_bgr(path)
        scaled_bgr = keep_image(scale_to(input_wh, image_bgr))
        scenes.append(to_scene(scaled_bgr, image_bgr.shape[1::-1], item, table))
    return scenes


class CropSampler:
    """Aims most crops at an object, and at the rare classes more than their share."""

    def __init__(self, scenes: Sequence[Scene], side_px: int) -> None:
        self._scenes = scenes
        self._side_px = side_px
        self._objects = [(s, box) for s in scenes for box in s.boxes_xyxy]
        class_ids = np.concatenate([s.class_ids for s in scenes])
        crowding = np.concatenate([np.full(len(s.class_ids), len(s.class_ids)) for s in scenes])
        self._cumulative = np.cumsum((np.bincount(class_ids)[class_ids] ** -0.6) * crowding**-0.3)

    def draw(self, rng: np.random.Generator) -> Crop:
        side = self._side_px
        zoom = np.exp(rng.uniform(*np.log(ZOOM_RANGE)) + rng.uniform(-0.1, 0.1, 2))
        window = side / zoom
        if rng.random() < AIMED_SHARE:
            index = np.searchsorted(self._cumulative, rng.uniform(0, self._cumulative[-1]))
            scene, box = self._objects[index]
            centre = (box[:2] + box[2:]) / 2 + rng.uniform(-0.42, 0.42, 2) * window
        else:
            scene = self._scenes[rng.choice(len(self._scenes))]
            centre = rng.random(2) * scene.image_bgr.shape[1::-1]
        # A little padding stays in view, as the letterbox has some too.
        size = np.array(scene.image_bgr.shape[1::-1])
        slack = np.maximum((size - window) / 2 + rng.uniform(-0.05, 0.1, 2) * window, 0)
        centre = centre.clip(size / 2 - slack, size / 2 + slack)

        linear = np.diag(zoom * np.where(rng.random(2) < (0.5, 0.1), -1, 1))
        if (rng.random() < TURNED_SHARE) != (size[1] > size[0]):
            linear = linear[::-1]
        return Crop(scene, np.column_stack([linear, side / 2 - linear @ centre]), side)


def to_batch(images_bgr: Sequence[Pixels], device: torch.device) -> Tensor:
    """B×3×H×W floats in 0-255, channels-last in memory."""
    return torch.from_numpy(np.stack(images_bgr)).to(device).permute(0, 3, 1, 2).float()


def to_truth(crops: Sequence[Crop], device: torch.device) -> Truth:
    boxes, class_ids, slivers = zip(*(crop.boxes() for crop in crops), strict=True)

    def padded(rows: Sequence[Floats], dtype: torch.dtype) -> Tensor:
        table = np.zeros((len(rows), max(1, *map(len, rows)), *rows[0].shape[1:]))
        for i, row in enumerate(rows):
            table[i, : len(row)] = row
        return torch.from_numpy(table).to(device, dtype)

    return Truth(
        padded(boxes, torch.float32),
        padded([ids + 1 for ids in class_ids], torch.int64),
        padded([crop.scene.unlabelled for crop in crops], torch.bool),
        padded(slivers, torch.float32),
    )
