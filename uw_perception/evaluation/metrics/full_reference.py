"""Measures that compare an image with its reference."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.evaluation.metrics.checks import checked

WINDOW_PX, WINDOW_SIGMA = 11, 1.5
SSIM_C1, SSIM_C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
PCQI_C = 3.0
GREY_BGR = np.array([[0.114, 0.587, 0.299]])
# A strip's intermediate arrays stay in the cache, and memory does not grow with the height.
STRIP_ROWS = 64


def mse(reference_bgr: Pixels, image_bgr: Pixels) -> float:
    reference_bgr, image_bgr = checked(reference_bgr, image_bgr)
    return float(cv2.norm(reference_bgr, image_bgr, cv2.NORM_L2SQR) / image_bgr.size)


def psnr_of_mse(mean_square: float) -> float:
    return 10 * math.log10(255**2 / mean_square) if mean_square else math.inf


def psnr(reference_bgr: Pixels, image_bgr: Pixels) -> float:
    """In dB; infinite for equal images."""
    return psnr_of_mse(mse(reference_bgr, image_bgr))


def ssim(reference_bgr: Pixels, image_bgr: Pixels) -> float:
    """Wang et al., IEEE TIP 2004."""
    total, count = 0.0, 0
    for strips in _strips(reference_bgr, image_bgr):
        x, y = (strip.astype(np.float32) for strip in strips)
        mean_x, mean_y = _local_mean(x), _local_mean(y)
        product, squares = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
        covariance, variances = _local_mean(x * y) - product, _local_mean(x * x + y * y) - squares
        above = (2 * product + SSIM_C1) * (2 * covariance + SSIM_C2)
        total += float((above / ((squares + SSIM_C1) * (variances + SSIM_C2))).sum())
        count += above.size
    return total / count


def pcqi(reference_bgr: Pixels, image_bgr: Pixels) -> float:
    """Wang et al., IEEE SPL 2015. 1 for equal images, and above 1 where contrast was added."""
    total, count = 0.0, 0
    for strips in _strips(reference_bgr, image_bgr):
        # The constant is small, so float32's error in the variances would show.
        x, y = (cv2.transform(strip.astype(np.float64), GREY_BGR) for strip in strips)
        mean_x, mean_y = _local_mean(x), _local_mean(y)
        variance_x = np.maximum(_local_mean(x * x) - mean_x * mean_x, 0)
        variance_y = np.maximum(_local_mean(y * y) - mean_y * mean_y, 0)
        shared = _local_mean(x * y) - mean_x * mean_y + PCQI_C
        contrast = 4 / math.pi * np.arctan(shared / (variance_x + PCQI_C))
        structure = shared / (np.sqrt(variance_x * variance_y) + PCQI_C)
        total += float((contrast * structure * np.exp(-np.abs(mean_x - mean_y) / 256)).sum())
        count += shared.size
    return total / count


def _strips(reference_bgr: Pixels, image_bgr: Pixels) -> Iterator[list[Pixels]]:
    """Overlapping strips of both, in which each position of the window falls once."""
    images = checked(reference_bgr, image_bgr, min_side_px=WINDOW_PX)
    for top in range(0, len(image_bgr) - WINDOW_PX + 1, STRIP_ROWS):
        yield [image[top : top + STRIP_ROWS + WINDOW_PX - 1] for image in images]


def _local_mean(values: Floats) -> Floats:
    rim = WINDOW_PX // 2
    return cv2.GaussianBlur(values, (WINDOW_PX, WINDOW_PX), WINDOW_SIGMA)[rim:-rim, rim:-rim]
