"""The enhanced frames laid on the seabed, as tiles seen from above."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.survey.dive import Dive
from uw_perception.survey.footprints import Footprint
from uw_perception.survey.recording import MOSAIC_FRAME_PX
from uw_perception.survey.spool import to_jpeg

# About 20 megapixels, which a browser pans smoothly.
TILE_PX, MAX_TILES = 256, 300
GRID_POINTS = 17
BACKGROUND_BGR = (43, 35, 23)


class Tile(NamedTuple):
    """A square of the map. Its columns run along x, and its rows along y."""

    x_m: float
    y_m: float
    side_m: float
    jpeg: bytes


def mosaic_tiles(dives: Sequence[Dive]) -> Iterator[Tile]:
    views = [(one, dive.clear) for dive in dives for one in dive.footprints if one.picture]
    if not views:
        return
    side_m = TILE_PX * float(np.median([_pixel_m(footprint) for footprint, _ in views]))
    while len(tiles := _cover([footprint for footprint, _ in views], side_m)) > MAX_TILES:
        side_m *= 1.3

    @lru_cache(32)
    def picture(index: int) -> Pixels:
        return _with_weights(*views[index], side_m / TILE_PX)

    for (column, row), indices in sorted(tiles.items()):
        corner_m = np.array([column, row]) * side_m
        sums, weights = (
            np.zeros((TILE_PX, TILE_PX, 3), np.float32),
            np.zeros((TILE_PX,) * 2, np.float32),
        )
        for index in indices:
            view_bgr, weight = _lay(views[index][0], picture(index), corner_m, side_m)
            cv2.accumulateProduct(view_bgr, cv2.merge([weight] * 3), sums)
            weights += weight
        if (seen := weights > 0).any():
            tile_bgr = cv2.convertScaleAbs(sums / (weights + ~seen)[..., None])
            tile_bgr[~seen] = BACKGROUND_BGR
            yield Tile(column * side_m, row * side_m, side_m, to_jpeg(tile_bgr))


def _pixel_m(footprint: Footprint) -> float:
    """Of its kept picture, on the seabed right under the camera."""
    scale = min(MOSAIC_FRAME_PX / max(footprint.frame_wh), 1)
    lens = footprint.lens
    return float(footprint.seabed.distance_m / (lens.matrix[0, 0] * lens.port_index * scale))


def _cover(footprints: Sequence[Footprint], side_m: float) -> dict[tuple[int, ...], list[int]]:
    tiles = defaultdict(list)
    for index, footprint in enumerate(footprints):
        cells = np.floor(footprint.outline_m[:, :2] / side_m).astype(int)
        for cell in itertools.product(*map(range, cells.min(0), cells.max(0) + 1)):
            tiles[cell].append(index)
        if len(tiles) > MAX_TILES:
            break
    return tiles


def _with_weights(footprint: Footprint, clear: Floats | None, pixel_m: float) -> Pixels:
    """BGRA, no finer than the mosaic. Its alpha falls towards the edges, which hides the seams."""
    image_bgr = cv2.imdecode(np.frombuffer(footprint.picture.read(), np.uint8), cv2.IMREAD_COLOR)
    assert image_bgr is not None
    scale = min(_pixel_m(footprint) / pixel_m, 1)
    width, height = (max(round(side * scale), 2) for side in image_bgr.shape[1::-1])
    image_bgr = cv2.resize(image_bgr, (width, height), interpolation=cv2.INTER_AREA)
    down, across = (np.bartlett(side + 2)[1:-1].astype(np.float32) for side in (height, width))
    alpha = 254 * np.sqrt(np.outer(down, across)) + 1
    if clear is not None:
        alpha *= cv2.resize(clear, (width, height)) > 0.99
    return cv2.merge([image_bgr, alpha.astype(np.uint8)])


def _lay(
    footprint: Footprint, image_bgra: Pixels, corner_m: Floats, side_m: float
) -> tuple[Floats, Floats]:
    """A frame's colours on one tile, and their weights."""
    camera, (normal, distance_m) = footprint.camera, footprint.seabed
    down, steps_m = camera.rotation @ normal, np.linspace(0, side_m, GRID_POINTS)
    # Projecting is slow and smooth, so it is done on a coarse grid.
    xy_m = np.dstack(np.meshgrid(steps_m, steps_m)).reshape(-1, 2) + corner_m - camera.origin_m[:2]
    z_m = (distance_m - xy_m @ down[:2]) / math.copysign(max(abs(down[2]), 1e-3), down[2])
    points_m = np.column_stack([xy_m, z_m]) @ camera.rotation
    pixels_xy = footprint.lens.pixels(points_m) / footprint.frame_wh * image_bgra.shape[1::-1] - 0.5
    nearness = (distance_m / np.linalg.norm(points_m, axis=1)) ** 4
    grid = np.column_stack([pixels_xy.clip(-1e4, 1e4), nearness]).astype(np.float32)
    step = (GRID_POINTS - 1) / TILE_PX
    fine = cv2.warpAffine(
        grid.reshape(GRID_POINTS, GRID_POINTS, 3),
        np.array([[step, 0, step / 2], [0, step, step / 2]]),
        (TILE_PX, TILE_PX),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
    )
    x, y, nearness = cv2.split(fine)
    view = cv2.remap(image_bgra, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    # Outside its field of view, a lens's model folds back into the frame.
    outline_px = (footprint.outline_m[:, :2] - corner_m) / side_m * TILE_PX - 0.5
    inside = cv2.fillPoly(np.zeros(x.shape, np.uint8), [np.rint(outline_px).astype(np.int32)], (1,))
    weight = cv2.pow((view[..., 3] * inside).astype(np.float32), 6) * nearness
    return cv2.cvtColor(view, cv2.COLOR_BGRA2BGR).astype(np.float32), weight
