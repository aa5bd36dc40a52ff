"""Measures of an underwater image by itself. They reward colour and contrast, true or not."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Ints, Pixels
from uw_perception.common.jit import kernel
from uw_perception.evaluation.metrics.checks import checked

BLOCK_PX = 10
TRIMMED_SHARE = 0.1
LUMA_BGR = (0.114, 0.587, 0.299)


class UiqmParts(NamedTuple):
    uicm: float
    uism: float
    uiconm: float

    @property
    def uiqm(self) -> float:
        return 0.0282 * self.uicm + 0.2953 * self.uism + 3.5753 * self.uiconm


def uiqm(image_bgr: Pixels) -> float:
    """Panetta, Gao and Agaian, IEEE JOE 2016."""
    return uiqm_parts(image_bgr).uiqm


def uiqm_parts(image_bgr: Pixels) -> UiqmParts:
    (image_bgr,) = checked(image_bgr, min_side_px=BLOCK_PX)
    sharpness = [_sharpness(plane) for plane in cv2.split(image_bgr)]
    return UiqmParts(
        _colourfulness(image_bgr), float(np.dot(LUMA_BGR, sharpness)), _contrast(image_bgr)
    )


@kernel()
def _count_opponents(pixels_bgr: Pixels) -> tuple[Ints, Ints]:
    """Histograms of R - G from -255, and of R + G - 2B from -510."""
    red_green, yellow_blue = np.zeros(511, np.int64), np.zeros(1021, np.int64)
    for i in range(len(pixels_bgr)):
        b, g, r = np.int64(pixels_bgr[i, 0]), np.int64(pixels_bgr[i, 1]), np.int64(pixels_bgr[i, 2])
        red_green[r - g + 255] += 1
        yellow_blue[r + g - 2 * b + 510] += 1
    return red_green, yellow_blue


def _colourfulness(image_bgr: Pixels) -> float:
    means, variance = [], 0.0
    for counts in _count_opponents(image_bgr.reshape(-1, 3)):
        values, total = np.linspace(-255, 255, len(counts)), counts.sum()
        first, end = math.ceil(TRIMMED_SHARE * total), total - math.floor(TRIMMED_SHARE * total)
        kept = np.diff(counts.cumsum().clip(first, end), prepend=first)
        means.append(np.average(values, weights=kept))
        variance += np.average((values - means[-1]) ** 2, weights=counts)
    return -0.0268 * math.hypot(*means) + 0.1586 * math.sqrt(variance)


def _block_extremes(values: Floats) -> tuple[Floats, Floats]:
    """The least and greatest of each whole block, over all channels."""
    rows, columns = (side // BLOCK_PX for side in values.shape[:2])
    bands = values[: rows * BLOCK_PX, : columns * BLOCK_PX].reshape(rows, BLOCK_PX, -1)
    low = bands.min(1).reshape(rows, columns, -1).min(2)
    high = bands.max(1).reshape(rows, columns, -1).max(2)
    return low.astype(float), high.astype(float)


@kernel()
def _squared_edge_extremes(plane: Pixels, dx: Ints, dy: Ints) -> Floats:
    """The least and greatest of each whole block, of the gradient's length times the level."""
    rows, columns = len(plane) // BLOCK_PX, plane.shape[1] // BLOCK_PX
    extremes = np.zeros((2, rows, columns))
    low, high = np.empty(plane.shape[1]), np.empty(plane.shape[1])
    for row in range(rows):
        low[:], high[:] = np.inf, 0.0
        for y in range(row * BLOCK_PX, (row + 1) * BLOCK_PX):
            for x in range(len(low)):
                across, down, level = float(dx[y, x]), float(dy[y, x]), float(plane[y, x])
                square = (across * across + down * down) * level * level
                low[x], high[x] = min(low[x], square), max(high[x], square)
        for column in range(columns):
            block = slice(column * BLOCK_PX, (column + 1) * BLOCK_PX)
            extremes[0, row, column], extremes[1, row, column] = min(low[block]), max(high[block])
    return extremes


def _sharpness(plane: Pixels) -> float:
    """The edge map's scale cancels in the ratio. A block that holds a zero adds nothing."""
    dx, dy = cv2.spatialGradient(plane, borderType=cv2.BORDER_REPLICATE)
    low, high = np.sqrt(_squared_edge_extremes(plane, dx, dy))
    return float(2 * np.log(high[low > 0] / low[low > 0]).sum() / low.size)


def _contrast(image_bgr: Pixels) -> float:
    low, high = _block_extremes(image_bgr)
    michelson = (high - low)[high > low] / (high + low)[high > low]
    return float(-(michelson * np.log(michelson)).sum() / low.size)


def uciqe(image_bgr: Pixels) -> float:
    """Yang and Sowmya, IEEE TIP 2015."""
    (image_bgr,) = checked(image_bgr)
    levels = cv2.split(cv2.cvtColor(image_bgr, cv2.COLOR_BGR2LAB))
    lightness, a, b = (plane.astype(np.float32) for plane in levels)
    chroma = cv2.magnitude(a, b)
    spread = math.sqrt(np.abs(1 - (cv2.mean(chroma)[0] / chroma) ** 2).mean())
    saturation = (chroma / cv2.magnitude(chroma, lightness)).mean()
    counts = cv2.calcHist([levels[0]], [0], None, [256], [0, 256]).ravel().astype(np.int64)
    percent = 100 * counts.cumsum() / counts.sum()
    contrast = (np.argmax(percent >= 99) - np.argmax(percent > 1)) / 255
    return float(0.4680 * spread + 0.2745 * contrast + 0.2576 * saturation)
