"""How one frame lies on another, by their features. This suits frames that are far apart."""

from collections import defaultdict
from typing import Any, NamedTuple

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels

SIDE_PX = 400
MAX_CORNERS, FEATURES_PER_CELL, LEVELS, PATCH_PX = 3000, 12, 4, 25
# Frames may share only a narrow band at their edges.
BORDER_PX = 8
# Lowe's ratio test.
MAX_DISTANCE_RATIO = 0.8
MIN_INLIERS, MAX_ERROR_PX = 6, 3.0
# Eight degrees of freedom need more support, and a fit that is clearly better than four give.
MIN_PERSPECTIVE_INLIERS, PERSPECTIVE_GAIN = 12, 1.15
MAX_ZOOM = 2.0
# Burnt-in text and the vehicle's own parts stay put too, but cover few cells.
STILL_PX, CELL_PX, MIN_STILL_SHARE = 1.5, 40, 0.5


class Features(NamedTuple):
    """A frame's ORB features."""

    points_xy: Floats  # in a copy that is SIDE_PX long
    descriptors: Any
    scale: float  # of that copy


def find_features(image_bgr: Pixels, clear: Floats | None) -> Features:
    scale = SIDE_PX / max(image_bgr.shape[:2])
    width, height = (max(round(side * scale), 16) for side in image_bgr.shape[1::-1])
    view = cv2.resize(image_bgr, (2 * width, 2 * height), interpolation=cv2.INTER_LINEAR)
    grey = cv2.pyrDown(cv2.cvtColor(view, cv2.COLOR_BGR2GRAY).astype(np.float32))
    # Murk leaves little contrast, and the lamps' pattern moves with the camera.
    detail = grey - cv2.blur(grey, (31, 31))
    contrast = cv2.blur(np.abs(detail), (61, 61)) + 0.5
    even = (detail * (30 / contrast) + 128).clip(0, 255).astype(np.uint8)
    mask = None if clear is None else (cv2.resize(clear, (width, height)) > 0.5).astype(np.uint8)
    orb = cv2.ORB_create(  # type: ignore[attr-defined]
        MAX_CORNERS,
        nlevels=LEVELS,
        edgeThreshold=BORDER_PX,
        patchSize=PATCH_PX,
        scoreType=cv2.ORB_FAST_SCORE,
    )
    # The best of each cell, or burnt-in text would take them all.
    cells = defaultdict(list)
    for point in sorted(orb.detect(even, mask), key=lambda point: -point.response):
        cells[point.pt[0] // CELL_PX, point.pt[1] // CELL_PX].append(point)
    best = [point for cell in cells.values() for point in cell[:FEATURES_PER_CELL]]
    keypoints, descriptors = orb.compute(even, best)
    return Features(np.reshape([point.pt for point in keypoints], (-1, 2)), descriptors, scale)


def register(earlier: Features, later: Features) -> Floats | None:
    """The homography from the earlier frame's pixels to the later one's, if they share a scene."""
    if min(len(earlier.points_xy), len(later.points_xy)) < MIN_INLIERS:
        return None
    nearest = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(earlier.descriptors, later.descriptors, 2)
    good = [a for a, b in nearest if a.distance < MAX_DISTANCE_RATIO * b.distance]
    # Many points that match one are no more evidence than one.
    pairs = {tuple(later.points_xy[m.trainIdx]): earlier.points_xy[m.queryIdx] for m in good}
    before, after = np.reshape([*pairs.values()], (-1, 2)), np.reshape([*pairs], (-1, 2))
    still = np.linalg.norm(after - before, axis=1) < STILL_PX
    still_cells = _cells(after[still])
    if len(set(still_cells)) >= MIN_STILL_SHARE * len(set(_cells(later.points_xy))):
        return np.eye(3)
    # One digit of a text is much like another.
    moving = ~(still | np.isin(_cells(after), still_cells) & np.isin(_cells(before), still_cells))
    if (homography := _fit(before[moving], after[moving])) is None:
        return None
    scaling = np.array([later.scale, later.scale, 1])
    in_frame: Floats = homography * scaling / scaling[:, None]
    return in_frame


def _cells(points_xy: Floats) -> Floats:
    """A number for the cell of each."""
    cells: Floats = points_xy // CELL_PX @ (1, SIDE_PX)
    return cells


def _fit(before: Floats, after: Floats) -> Floats | None:
    if len(before) < MIN_INLIERS:
        return None
    best, support = None, 0
    similarity, inliers = cv2.estimateAffinePartial2D(before, after, None, cv2.RANSAC, MAX_ERROR_PX)
    if similarity is not None and inliers.sum() >= MIN_INLIERS:
        best, support = np.vstack([similarity, [0, 0, 1]]), inliers.sum()
    if len(before) >= MIN_PERSPECTIVE_INLIERS:
        homography, inliers = cv2.findHomography(before, after, cv2.RANSAC, MAX_ERROR_PX, None, 300)
        needed = max(MIN_PERSPECTIVE_INLIERS, PERSPECTIVE_GAIN * support)
        if homography is not None and inliers.sum() >= needed:
            best = homography
    if best is None:
        return None
    # Where its divisor is 1, a homography scales areas by its determinant.
    best = best / (best[2] @ np.append(np.median(before, 0), 1))
    return best if MAX_ZOOM**-2 < np.linalg.det(best) < MAX_ZOOM**2 else None
