"""Unpaired batches: in-air views with their range and boxes, and underwater views."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.datasets.rgbd import RgbdSet
from uw_perception.frames.images import shrink_to
from uw_perception.training.detector.crops import Crop, to_batch, to_targets
from uw_perception.training.detector.scenes import Scene, class_table, require_known, to_scene
from uw_perception.training.gan.config import GanConfig
from uw_perception.training.gan.cycle import Batch
from uw_perception.training.image_store import keep_image


def stored_side_px(config: GanConfig) -> int:
    return round(config.side_px / config.least_view_share)


def load_in_air(
    dataset: RgbdSet, classes: Sequence[str], config: GanConfig
) -> list[tuple[Scene, Floats]]:
    """Labels are read only if there are `classes` to read them for."""
    if classes:
        require_known(dataset.root, dataset.classes, classes)
    table = class_table(dataset.classes, classes)
    scenes = []
    for _, image_bgr, range_m, annotation in dataset.read():
        small_bgr = keep_image(shrink_to(image_bgr, stored_side_px(config))[0])
        scene = to_scene(small_bgr, image_bgr.shape[1::-1], annotation if classes else None, table)
        scenes.append((scene, keep_image(cv2.resize(range_m, small_bgr.shape[1::-1]))))
    return scenes


class BatchSampler:
    def __init__(
        self, in_air: Sequence[tuple[Scene, Floats]], water_bgr: Sequence[Pixels], config: GanConfig
    ) -> None:
        self._in_air, self._config = in_air, config
        self._water = [to_scene(each, each.shape[1::-1], None, {}) for each in water_bgr]

    def _crop(self, scene: Scene, rng: np.random.Generator) -> Crop:
        side_px, size = self._config.side_px, np.array(scene.image_bgr.shape[1::-1])
        window = size * rng.uniform(self._config.least_view_share, 1)
        centre = window / 2 + rng.random(2) * (size - window)
        linear = np.diag(side_px / window * (rng.choice([1, -1]), 1))
        matrix = np.column_stack([linear, side_px / 2 - linear @ centre])
        # A strip of padding would tell the discriminator which pictures are real.
        return Crop(scene, matrix, (side_px, side_px), cv2.BORDER_REPLICATE)

    def draw(self, count: int, device: torch.device, rng: np.random.Generator) -> Batch:
        chosen = [self._in_air[index] for index in rng.integers(len(self._in_air), size=count)]
        air = [self._crop(scene, rng) for scene, _ in chosen]
        water = [
            self._crop(self._water[i], rng) for i in rng.integers(len(self._water), size=count)
        ]
        ranges = [crop.cut(m)[..., None] for crop, (_, m) in zip(air, chosen, strict=True)]
        air_bgr, water_bgr = (
            to_batch([crop.cut(crop.scene.image_bgr) for crop in crops], device) / 255
            for crops in (air, water)
        )
        return Batch(air_bgr, to_batch(ranges, device), to_targets(air, device), water_bgr)
