"""Which crops the detector trains on: every dataset, class and object size gets its turn."""

from collections.abc import Sequence

import numpy as np

from uw_perception.training.detector.crops import Crop
from uw_perception.training.detector.scenes import Scene

AIMED_SHARE = 0.7
# Upright frames reach the detector transposed. This share of crops is turned the other way.
TURNED_SHARE = 0.12
ZOOM_RANGE = (0.55, 1.45)
# A crop that is aimed at a large object zooms out until the object takes at most this of its side.
MAX_FILL = 0.97
MIN_ZOOM = 0.3
# A dataset's share grows with this power of its size, so that a large one starves no small one.
SIZE_POWER = 0.3
MAX_BACKGROUND_SHARE = 0.12


class _Source:
    """One dataset. Rare classes, and objects that are alone in their image, are aimed at more."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.scenes = scenes
        self.objects = [(scene, box) for scene in scenes for box in scene.boxes_xyxy]
        class_ids = np.concatenate([s.class_ids for s in scenes])
        crowding = np.concatenate([np.full(len(s.class_ids), len(s.class_ids)) for s in scenes])
        weights = np.bincount(class_ids)[class_ids] ** -0.5 * crowding**-0.4
        self.chances = weights / weights.sum()
        self.cumulative = np.cumsum(self.chances)


class CropSampler:
    """Draws crops from several datasets. One with no objects at all is background."""

    def __init__(self, datasets: Sequence[Sequence[Scene]]) -> None:
        self._sources = [_Source(scenes) for scenes in datasets if scenes]
        shares = np.array([len(source.scenes) ** SIZE_POWER for source in self._sources])
        shares /= shares.sum()
        empty = np.array([not source.objects for source in self._sources])
        if (background := shares[empty].sum()) > MAX_BACKGROUND_SHARE and not empty.all():
            rest = (1 - MAX_BACKGROUND_SHARE) / (1 - background)
            shares *= np.where(empty, MAX_BACKGROUND_SHARE / background, rest)
        self._shares = shares

    def share_larger_than(self, side_px: float) -> float:
        """Of the objects that crops are aimed at."""
        larger = total = 0.0
        for share, source in zip(self._shares, self._sources, strict=True):
            is_large = [(box[2:] - box[:2]).max() > side_px for _, box in source.objects]
            larger += share * source.chances[is_large].sum()
            total += share * bool(source.objects)
        return larger / total if total else 0.0

    def draw(self, size_wh: tuple[int, int], rng: np.random.Generator) -> Crop:
        source = self._sources[rng.choice(len(self._sources), p=self._shares)]
        box = None
        if source.objects and rng.random() < AIMED_SHARE:
            index = np.searchsorted(source.cumulative, rng.uniform(0, source.cumulative[-1]))
            scene, box = source.objects[index]
        else:
            scene = source.scenes[rng.choice(len(source.scenes))]
        size = np.array(scene.image_bgr.shape[1::-1])
        transposed = (rng.random() < TURNED_SHARE) != (size[1] > size[0])
        sides = np.array(size_wh[::-1] if transposed else size_wh)

        # Zoomed out further, most of a wide crop would be padding.
        least = np.clip(0.8 * (sides / size).min(), ZOOM_RANGE[0], 0.8)
        zoom = np.exp(rng.uniform(*np.log([least, ZOOM_RANGE[1]])) + rng.uniform(-0.1, 0.1, 2))
        if box is None:
            centre = rng.random(2) * size
        else:
            box_wh = box[2:] - box[:2]
            if (fill := (box_wh * zoom / sides).max()) > MAX_FILL:
                zoom = np.maximum(zoom * rng.uniform(0.7, MAX_FILL) / fill, MIN_ZOOM)
            reach = np.maximum(sides / zoom / 2 - 0.3 * box_wh, 0)
            centre = (box[:2] + box[2:]) / 2 + rng.uniform(-1, 1, 2) * reach
        # A little padding stays in view, as the letterbox has some too.
        window = sides / zoom
        slack = np.abs(size - window) / 2 + rng.uniform(-0.05, 0.1, 2) * window
        slack = np.maximum(slack, 0)
        centre = centre.clip(size / 2 - slack, size / 2 + slack)

        linear = np.diag(zoom * np.where(rng.random(2) < (0.5, 0.06), -1, 1))
        linear = linear[::-1] if transposed else linear
        shift = np.divide(size_wh, 2) - linear @ centre
        return Crop(scene, np.column_stack([linear, shift]), size_wh)
