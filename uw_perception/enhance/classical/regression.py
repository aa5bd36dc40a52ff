"""After C. Li et al., "A hybrid method for underwater image correction", Pattern Recognition
Letters 2017: a colour correction, then a random forest that predicts transmission.

The paper's features and training patches could not be had, so these are our own.
"""

from functools import cache

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Ints, Pixels
from uw_perception.enhance.classical import filters, recovery
from uw_perception.enhance.classical.levels import LEVELS, TINY, through_tables, to_pixels, to_unit

PATCH_PX = 16
TREES, DEPTH, SPLITS_TRIED, TRAINING_PATCHES = 16, 7, 6, 4000
MIDDLE_GREY, CAST_REMOVED = 128, 0.7


def enhance(image_bgr: Pixels) -> Pixels:
    shifts = CAST_REMOVED * (MIDDLE_GREY - np.array(cv2.mean(image_bgr)[:3]))
    image = to_unit(through_tables(image_bgr, LEVELS + shifts[:, None]))
    light = recovery.inside_range(recovery.bright_and_flat(image).mean(0))
    height, width = image.shape[:2]
    rows, columns = max(height // PATCH_PX, 1), max(width // PATCH_PX, 1)
    samples = cv2.resize(image, (4 * columns, 4 * rows), interpolation=cv2.INTER_NEAREST) / light
    features = _features(samples.reshape(rows, 4, columns, 4, 3).swapaxes(1, 2).reshape(-1, 16, 3))
    guesses = [means[_leaves(features, splits)] for splits, means in _forest()]
    coarse = np.mean(guesses, 0, np.float32).reshape(rows, columns)
    transmission = recovery.refine(image, cv2.resize(coarse, (width, height)))
    return to_pixels(recovery.recover(image, light, transmission))


def _features(patches: Floats) -> Floats:
    """Of N×pixels×3, divided by the background light: darkness, brightness, contrast, colour."""
    planes = patches.transpose(2, 0, 1)
    low, high = filters.least(*planes), filters.greatest(*planes)
    return np.array([low.min(1), high.max(1), high.std(1), (1 - low / (high + TINY)).max(1)])


def _leaves(features: Floats, splits: list[tuple[int, float]]) -> Ints:
    leaves: Ints = np.sum([(features[f] > cut) << i for i, (f, cut) in enumerate(splits)], 0)
    return leaves


@cache
def _forest() -> list[tuple[list[tuple[int, float]], Floats]]:
    """Randomised trees with one test for each level, grown on hazed patches of random colours."""
    rng, count = np.random.default_rng(0), TRAINING_PATCHES
    shading = np.exp(rng.uniform(0, 0.7, (count, 1, 1)) * rng.normal(size=(count, 16, 1)))
    clear = rng.uniform(0.1, 0.9, (count, 1, 1)) * rng.uniform(0.5, 1.3, (count, 1, 3)) * shading
    truth = rng.uniform(0.2, 1, count)
    features = _features(1 + (clear.clip(0, 1.5) - 1) * truth[:, None, None])

    def fit(splits: list[tuple[int, float]]) -> tuple[float, Floats]:
        leaves = _leaves(features, splits)
        sums, counts = (np.bincount(leaves, w, 1 << len(splits)) for w in (truth, None))
        means = (sums + truth.mean()) / (counts + 1)
        return float(np.square(means[leaves] - truth).sum()), means

    forest = []
    for _ in range(TREES):
        splits: list[tuple[int, float]] = []
        for _ in range(DEPTH):
            tried = rng.integers(len(features), size=SPLITS_TRIED)
            options = [[*splits, (int(f), rng.choice(features[f]))] for f in tried]
            splits = min(options, key=lambda option: fit(option)[0])
        forest.append((splits, fit(splits)[1]))
    return forest
