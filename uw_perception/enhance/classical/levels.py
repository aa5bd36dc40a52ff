"""Changes of level and colour that the methods share. Floats are float32, in 0-1."""

from collections.abc import Sequence

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Ints, Pixels

TINY = 1e-6
LEVELS = np.arange(256, dtype=np.float32)
# MATLAB's default clip limit, 0.01, in OpenCV's units.
MATLAB_CLIP = 3.55
TILES = (8, 8)


def to_unit(image: Pixels) -> Floats:
    return image * np.float32(1 / 255)


def to_pixels(image_unit: Floats) -> Pixels:
    return cv2.convertScaleAbs(np.maximum(image_unit, 0), alpha=255)


def stretch(values: Floats) -> Floats:
    """From 0 to 1. Values that are all alike, but for rounding, stay as they are."""
    low, high = values.min(), values.max()
    stretched: Floats = (values - low) / (high - low) if high - low > 1e-4 else values
    return stretched


def histograms(image: Pixels) -> Ints:
    """A row of 256 counts for each channel."""
    channels = range(image.shape[2] if image.ndim == 3 else 1)
    return np.array([cv2.calcHist([image], [c], None, [256], [0, 256]).ravel() for c in channels])


def through_tables(image: Pixels, tables: Sequence[Floats] | Floats) -> Pixels:
    """Each channel's table gives the new level, in 0-255, of each old one."""
    return cv2.LUT(image, cv2.convertScaleAbs(np.maximum(np.dstack(list(tables)), 0)))


def ramp(low: float, high: float) -> Floats:
    """The table that takes `low` to black and `high` to white, if they differ."""
    return (LEVELS - low) * (255 / (high - low)) if high > low else LEVELS


def match_histogram(image: Pixels, wanted: Floats) -> Pixels:
    """`wanted` has a weight for each level, and serves every channel."""
    counts = histograms(image)
    ranks = (counts.cumsum(1) - counts / 2) / counts.sum(1, keepdims=True)
    return through_tables(image, np.searchsorted(wanted.cumsum() / wanted.sum(), ranks))


def white_balance(image_bgr: Pixels) -> Pixels:
    """Each channel stretched between quantiles that cut deeper the weaker it is."""
    counts = histograms(image_bgr)
    sums = counts @ LEVELS + TINY
    # A channel that is nearly empty would have its two quantiles cross.
    cuts = np.minimum(0.005 * sums.max() / sums, 0.25)
    shares = counts.cumsum(1, dtype=float) / counts[0].sum(dtype=float)
    ends = (np.searchsorted(share, (cut, 1 - cut)) for share, cut in zip(shares, cuts, strict=True))
    return through_tables(image_bgr, [ramp(*pair) for pair in ends])


def equalise(plane: Pixels, clip: float = MATLAB_CLIP) -> Pixels:
    return cv2.createCLAHE(clip, TILES).apply(plane)


def split_lab(image_bgr: Pixels) -> Sequence[Pixels]:
    return cv2.split(cv2.cvtColor(image_bgr, cv2.COLOR_BGR2LAB))


def merge_lab(lightness: Pixels, a: Pixels, b: Pixels) -> Pixels:
    return cv2.cvtColor(cv2.merge([lightness, a, b]), cv2.COLOR_LAB2BGR)


def equalise_lightness(image_bgr: Pixels, clip: float = MATLAB_CLIP) -> Pixels:
    lightness, a, b = split_lab(image_bgr)
    return merge_lab(equalise(lightness, clip), a, b)
