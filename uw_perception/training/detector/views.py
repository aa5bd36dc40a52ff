"""What the detector is shown in training: crops in changed water, raw or enhanced."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from tqdm import tqdm

from uw_perception.common.arrays import Pixels
from uw_perception.pipeline import Pipeline
from uw_perception.training import augment
from uw_perception.training.detector.crop_sampler import CropSampler
from uw_perception.training.detector.crops import Crop
from uw_perception.training.detector.scenes import Scene
from uw_perception.training.image_store import keep_image
from uw_perception.training.waters import submerge

SUBMERGED_SHARE = 0.3
CHANGED_WATER_SHARE = 0.55
NOISY_SHARE = 0.1
# The datasets show only seabed, but a vehicle spends much of a dive in open water.
OPEN_WATER_SHARE = 0.03
SNOWY_SHARE, SNOWY_OPEN_WATER_SHARE = 0.1, 0.85
STRETCHED_SHARE = 0.3
# The rest stay raw, so that the detector still works with the enhancer switched off.
ENHANCED_SHARE = 0.85
# Square crops are cheap, but only a whole frame can hold a large object. The share of batches that
# are whole frames grows from the least to the most with the share of objects that are large.
WHOLE_FRAME_SHARES = (0.15, 0.8)
LARGE_SHARE_OF_CROP = 0.8


class ViewSampler:
    """With `new_waters` off, the scenes keep their water, and are enhanced once, beforehand."""

    def __init__(
        self,
        datasets: Sequence[Sequence[Scene]],
        crop_px: int,
        input_wh: Sequence[int],
        enhancer: Pipeline,
        new_waters: bool,
    ) -> None:
        self._enhancer, self._new_waters = enhancer, new_waters
        if enhancer.enhancer and not new_waters:
            datasets = [
                [
                    replace(s, image_bgr=keep_image(enhancer.process(s.image_bgr).enhanced_bgr))
                    for s in tqdm(scenes, "Enhancing", leave=False, disable=None)
                ]
                for scenes in datasets
            ]
        self._crops = CropSampler(datasets)
        self._crop_wh, self._input_wh = (crop_px, crop_px), (input_wh[0], input_wh[1])
        large = self._crops.share_larger_than(LARGE_SHARE_OF_CROP * crop_px)
        self._whole_frame_share = np.interp(large, (0, 0.7), WHOLE_FRAME_SHARES)

    def draw_batch(self, crop_count: int, rng: np.random.Generator) -> list[tuple[Crop, Pixels]]:
        """That many crops, or as many pixels in whole frames."""
        size_wh = self._input_wh if rng.random() < self._whole_frame_share else self._crop_wh
        count = min(round(crop_count * math.prod(self._crop_wh) / math.prod(size_wh)), crop_count)
        return [self._draw(size_wh, rng) for _ in range(max(count, 1))]

    def _draw(self, size_wh: tuple[int, int], rng: np.random.Generator) -> tuple[Crop, Pixels]:
        crop = self._crops.draw(size_wh, rng)
        if in_open_water := rng.random() < OPEN_WATER_SHARE:
            water_bgr = augment.open_water(crop.scene.image_bgr.shape[1::-1], rng)
            crop = replace(crop, scene=Scene.background(water_bgr, len(crop.scene.unlabelled)))
        image_bgr = crop.scene.image_bgr
        if rng.random() < (SNOWY_OPEN_WATER_SHARE if in_open_water else SNOWY_SHARE):
            image_bgr = augment.add_marine_snow(image_bgr, rng)
        if self._new_waters:
            image_bgr = self._in_new_water(image_bgr, rng)
        # An enhancer undoes most changes of water, and colour must not become a crutch.
        view_bgr = crop.cut(augment.change_water(image_bgr, rng, strength=0.4 * rng.random()))
        return crop, augment.add_noise(view_bgr, rng) if rng.random() < NOISY_SHARE else view_bgr

    def whole_frames(self, count: int) -> list[Pixels]:
        """In the waters, and through the enhancer, that the crops are."""
        rng = np.random.default_rng(0)
        frames_bgr = [self._crops.draw(self._crop_wh, rng).scene.image_bgr for _ in range(count)]
        return [self._in_new_water(f, rng) for f in frames_bgr] if self._new_waters else frames_bgr

    def _in_new_water(self, image_bgr: Pixels, rng: np.random.Generator) -> Pixels:
        if rng.random() < SUBMERGED_SHARE:
            image_bgr = submerge(image_bgr, rng)
        elif rng.random() < CHANGED_WATER_SHARE:
            image_bgr = augment.change_water(image_bgr, rng)
        if self._enhancer.enhancer and rng.random() < ENHANCED_SHARE:
            return self._enhancer.process(image_bgr).enhanced_bgr
        if not self._enhancer.enhancer and rng.random() < STRETCHED_SHARE:
            return augment.stretch_channels(image_bgr, rng)
        return image_bgr
