"""Applies a correction on the CPU, in one vectorised pass over the pixels."""

import logging
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import cv2
import numba
import numpy as np

from uw_perception.arrays import Floats, Pixels
from uw_perception.enhance.correction import MAP_SIDE, split_corrections

log = logging.getLogger(__name__)
# Below this, waking another thread costs more than it saves.
PIXELS_PER_THREAD = 400_000
# The pass is bound by memory long before it has used a large machine's cores.
MAX_THREADS = 4

# Numba widens a bare literal to float64, which would halve the vector width.
_ZERO, _HALF, _ONE, _WHITE = (np.float32(value) for value in (0, 0.5, 1, 255))
# Multiplies the tone curve out, so that it is a plain polynomial: y, y², y³ and y⁴ from c0, c1, c2.
_EXPAND_CURVE = np.array([[1, -1, 0, 0], [0, 1, -1, 0], [0, 0, 1, -1]], np.float32)
_STRAIGHT_CURVE = np.array([1, 0, 0, 0], np.float32)


@numba.njit(fastmath=True)
def _tone(y: np.float32, curve: tuple[np.float32, ...]) -> np.uint8:
    y = min(max(y, _ZERO), _ONE)
    level = _HALF + y * (curve[0] + y * (curve[1] + y * (curve[2] + y * curve[3])))
    return np.uint8(min(max(level, _ZERO), _WHITE))


def _apply_rows(
    source: Pixels, out: Pixels, matrix: Floats, curves: Floats, maps: Floats, first: int, end: int
) -> None:
    """Rows are flat BGRBGR...; `maps` is 16×12×W: six maps, then their steps to the next row."""
    (bb, bg, br), (gb, gg, gr), (rb, rg, rr) = matrix[0], matrix[1], matrix[2]
    # As tuples these stay in registers; in an array they might alias the output.
    blue_curve = (curves[0, 0], curves[0, 1], curves[0, 2], curves[0, 3])
    green_curve = (curves[1, 0], curves[1, 1], curves[1, 2], curves[1, 3])
    red_curve = (curves[2, 0], curves[2, 1], curves[2, 2], curves[2, 3])
    for y in range(first, end):
        position = max((y + 0.5) * MAP_SIDE / len(source) - 0.5, 0.0)
        t = np.float32(position % 1)
        m, row, out_row = maps[int(position)], source[y], out[y]
        for x in range(maps.shape[2]):
            b, g, r = np.float32(row[3 * x]), np.float32(row[3 * x + 1]), np.float32(row[3 * x + 2])
            blue = (bb * b + bg * g + br * r) * (m[0, x] + t * m[6, x]) + (m[3, x] + t * m[9, x])
            green = (gb * b + gg * g + gr * r) * (m[1, x] + t * m[7, x]) + (m[4, x] + t * m[10, x])
            red = (rb * b + rg * g + rr * r) * (m[2, x] + t * m[8, x]) + (m[5, x] + t * m[11, x])
            out_row[3 * x] = _tone(blue, blue_curve)
            out_row[3 * x + 1] = _tone(green, green_curve)
            out_row[3 * x + 2] = _tone(red, red_curve)


@cache
def _compiled_rows() -> Any:
    source = numba.types.Array(numba.uint8, 2, "C", readonly=True)
    table, maps = numba.float32[:, ::1], numba.float32[:, :, ::1]
    signature = numba.void(source, numba.uint8[:, ::1], table, table, maps, numba.intp, numba.intp)
    try:
        return numba.njit(signature, nogil=True, fastmath=True, cache=True)(_apply_rows)
    # A read-only or full disk, or a cache file that a power cut tore, each fail in their own way.
    except Exception as error:
        log.warning("Numba's cache cannot be used, so each start takes a second more: %r", error)
        return numba.njit(signature, nogil=True, fastmath=True)(_apply_rows)


class CorrectionKernel:
    def __init__(self, threads: int = 0) -> None:
        self._threads = min(threads or max(cv2.getNumThreads(), 1), MAX_THREADS)
        self._pool = ThreadPoolExecutor(MAX_THREADS - 1, "uw_kernel")

    def apply(self, image_bgr: Pixels, correction: Floats) -> Pixels:
        """A new image; `image_bgr` is left as it is."""
        height, width = image_bgr.shape[:2]
        matrix, curves, maps = (part[0] for part in split_corrections(correction[None]))
        steps = np.diff(maps, axis=1, append=maps[:, -1:])
        rows = np.concatenate([maps, steps]).transpose(1, 0, 2).reshape(-1, MAP_SIDE)
        wide_maps = cv2.resize(rows, (width, len(rows))).reshape(MAP_SIDE, 12, width)
        polynomials = (curves @ _EXPAND_CURVE + _STRAIGHT_CURVE) * _WHITE
        source = np.ascontiguousarray(image_bgr).reshape(height, -1)
        out = np.empty_like(source)
        shared = (source, out, matrix / _WHITE, polynomials, wide_maps)

        apply_rows = _compiled_rows()
        bands = min(self._threads, max(height * width // PIXELS_PER_THREAD, 1))
        edges = [height * i // bands for i in range(bands + 1)]
        others = [
            self._pool.submit(apply_rows, *shared, *edges[i : i + 2]) for i in range(1, bands)
        ]
        apply_rows(*shared, *edges[:2])
        for band in others:
            band.result()
        return out.reshape(height, width, 3)

    def close(self) -> None:
        self._pool.shutdown()
