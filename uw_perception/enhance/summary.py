"""What the enhancer sees of a frame: a thumbnail and a few quantiles, at a fixed cost."""

import numpy as np

from uw_perception.common.arrays import Floats, Ints, Pixels
from uw_perception.common.jit import flat_rows, kernel
from uw_perception.enhance.correction import MAP_SIDE

THUMBNAIL_SIDE = 4 * MAP_SIDE
# Single pixels are sampled, since averaging would narrow the histogram.
SAMPLES_PER_SIDE = 2 * THUMBNAIL_SIDE
# The share that white balancing cuts from each end of the strongest channel, and at most from any.
CUT_SHARE, MAX_CUT_SHARE = 0.005, 0.1
FIXED_SHARES = (0.002, 0.03, 0.2, 0.5, 0.8, 0.97, 0.998)
QUANTILE_COUNT = 2 + len(FIXED_SHARES)
# For each channel, in 0-1: the thumbnail, white balancing's two ends, then the fixed quantiles.
SUMMARY_SHAPE = (3, THUMBNAIL_SIDE**2 + QUANTILE_COUNT)


def summarise(image_bgr: Pixels) -> Floats:
    summary, counts = np.zeros(SUMMARY_SHAPE, np.float32), np.zeros((3, 256), np.int32)
    _sample(flat_rows(image_bgr), summary, counts)
    _add_quantiles(counts, summary)
    return summary


@kernel(fastmath=True)
def _sample(rows: Pixels, summary: Floats, counts: Ints) -> None:
    height, width, n = len(rows), rows.shape[1] // 3, SAMPLES_PER_SIDE
    starts, samples = np.empty(n, np.uint64), np.empty((3, n * n), np.uint8)
    for j in range(n):
        starts[j] = 3 * ((2 * j + 1) * width // (2 * n))
    # Fetching alone lets the processor wait for many cache lines at once.
    for i in range(n):
        row = rows[(2 * i + 1) * height // (2 * n)]
        for j in range(n):
            for c in range(3):
                samples[c, np.uint64(i * n + j)] = row[starts[j] + np.uint64(c)]
    for k in range(n * n):
        for c in range(3):
            counts[c, samples[c, k]] += 1
    for c in range(3):
        for i in range(THUMBNAIL_SIDE):
            upper, lower = samples[c, 2 * i * n :], samples[c, (2 * i + 1) * n :]
            cells = summary[c, i * THUMBNAIL_SIDE :]
            for j in range(THUMBNAIL_SIDE):
                total = upper[2 * j] + upper[2 * j + 1] + lower[2 * j] + lower[2 * j + 1]
                cells[j] = np.float32(total) * np.float32(1 / (4 * 255))


@kernel()
def _add_quantiles(counts: Ints, summary: Floats) -> None:
    blue = green = red = 1
    for level in range(256):
        blue += level * counts[0, level]
        green += level * counts[1, level]
        red += level * counts[2, level]
    for c, total in enumerate((blue, green, red)):
        cut = min(CUT_SHARE * max(blue, green, red) / total, MAX_CUT_SHARE)
        for k, share in enumerate((cut, 1 - cut) + FIXED_SHARES):  # noqa: RUF005
            level, left = 0, share * SAMPLES_PER_SIDE**2
            while left > counts[c, level]:
                level, left = level + 1, left - counts[c, level]
            # Between levels, so that a slow change of light does not come in steps.
            summary[c, THUMBNAIL_SIDE**2 + k] = (level - 0.5 + left / counts[c, level]) / 255
