"""Applies a correction on the CPU, in one vectorised pass over the rows."""

import math
from concurrent.futures import ThreadPoolExecutor

import cv2
import numba
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.common.jit import flat_rows, kernel
from uw_perception.enhance.correction import MAP_SIDE, split_corrections

# Below this, waking another thread costs more than it saves.
PIXELS_PER_THREAD = 400_000
# The pass is bound by memory long before it has used a large machine's cores.
MAX_THREADS = 4
WAKING_PIXELS = 100_000

# Numba widens a bare literal to float64, which would halve the vector width.
_ZERO, _HALF, _ONE, _WHITE = (np.float32(value) for value in (0, 0.5, 1, 255))


@numba.njit(fastmath=True)
def _polynomial(curve: Floats) -> tuple[np.float32, ...]:
    """The tone curve multiplied out, in levels. As a tuple it stays in registers."""
    c0, c1, c2 = curve
    return (_ONE + c0) * _WHITE, (c1 - c0) * _WHITE, (c2 - c1) * _WHITE, -c2 * _WHITE


@numba.njit(fastmath=True)
def _tone(y: np.float32, curve: tuple[np.float32, ...]) -> np.uint8:
    y = min(max(y, _ZERO), _ONE)
    level = _HALF + y * (curve[0] + y * (curve[1] + y * (curve[2] + y * curve[3])))
    return np.uint8(min(max(level, _ZERO), _WHITE))


@numba.njit(fastmath=True)
def _widen(knots: Floats, wide: Floats) -> None:
    """Linear interpolation, a straight run at a time so that it vectorises."""
    pixels_per_knot, start = len(wide) / MAP_SIDE, 0
    for k in range(MAP_SIDE + 1):
        centre = (k - 0.5) * pixels_per_knot - 0.5
        run = wide[start : min(math.ceil(centre + pixels_per_knot), len(wide))]
        left, right = knots[max(k - 1, 0)], knots[min(k, MAP_SIDE - 1)]
        slope = np.float32((right - left) / pixels_per_knot)
        first = np.float32(left + slope * (start - centre))
        for x in range(len(run)):
            run[x] = first + slope * np.float32(np.int32(x))
        start += len(run)


@kernel(fastmath=True)
def _apply_rows(
    source: Pixels, out: Pixels, matrix: Floats, curves: Floats, maps: Floats, first: int, end: int
) -> None:
    """Rows are flat BGRBGR...; `maps` has the six maps, then their steps to the next row."""
    (bb, bg, br), (gb, gg, gr), (rb, rg, rr) = matrix
    blue_curve, green_curve = _polynomial(curves[0]), _polynomial(curves[1])
    red_curve = _polynomial(curves[2])
    # One row of each, at the frame's width.
    m, widened = np.empty((12, source.shape[1] // 3), np.float32), -1
    planes = np.empty((3, m.shape[1]), np.uint8)
    for y in range(first, end):
        position = max((y + 0.5) * MAP_SIDE / len(source) - 0.5, 0.0)
        if int(position) != widened:
            widened = int(position)
            for i in range(12):
                _widen(maps[i, widened], m[i])
        t, row, out_row = np.float32(position - widened), source[y], out[y]
        for x in range(m.shape[1]):
            b, g, r = np.float32(row[3 * x]), np.float32(row[3 * x + 1]), np.float32(row[3 * x + 2])
            blue = (bb * b + bg * g + br * r) * (m[0, x] + t * m[6, x]) + (m[3, x] + t * m[9, x])
            green = (gb * b + gg * g + gr * r) * (m[1, x] + t * m[7, x]) + (m[4, x] + t * m[10, x])
            red = (rb * b + rg * g + rr * r) * (m[2, x] + t * m[8, x]) + (m[5, x] + t * m[11, x])
            planes[0, x] = _tone(blue, blue_curve)
            planes[1, x] = _tone(green, green_curve)
            planes[2, x] = _tone(red, red_curve)
        # In a loop of its own, interleaving takes four times as many pixels at once.
        for x in range(m.shape[1]):
            out_row[3 * x] = planes[0, x]
            out_row[3 * x + 1] = planes[1, x]
            out_row[3 * x + 2] = planes[2, x]


class CorrectionKernel:
    """Applies corrections, and owns the threads that share a large frame."""

    def __init__(self, threads: int = 0) -> None:
        self._threads = min(threads or max(cv2.getNumThreads(), 1), MAX_THREADS)
        self._pool = ThreadPoolExecutor(MAX_THREADS - 1, "uw_kernel")

    def apply(self, image_bgr: Pixels, correction: Floats) -> Pixels:
        """A new image; `image_bgr` is left as it is."""
        height, width = image_bgr.shape[:2]
        source = flat_rows(image_bgr)
        out = np.empty_like(source)
        matrices, curves, maps = split_corrections(correction[None])
        with_steps = np.zeros((12, MAP_SIDE, MAP_SIDE), np.float32)
        with_steps[:6], with_steps[6:, :-1] = maps[0], maps[0, :, 1:] - maps[0, :, :-1]
        shared = (source, out, matrices[0] / _WHITE, curves[0], with_steps)
        bands = min(self._threads, max(height * width // PIXELS_PER_THREAD, 1))
        # This thread starts at once, so it takes the rows that the others lose in waking.
        rows = (height - WAKING_PIXELS // width) // bands if bands > 1 else 0
        others = [
            self._pool.submit(_apply_rows, *shared, i * rows, (i + 1) * rows)
            for i in range(bands - 1)
        ]
        _apply_rows(*shared, (bands - 1) * rows, height)
        for band in others:
            band.result()
        return out.reshape(height, width, 3)

    def close(self) -> None:
        self._pool.shutdown()
