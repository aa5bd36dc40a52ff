"""Overlapping parts of a large frame, and their detections merged across the seams."""

from collections.abc import Sequence

import numpy as np

from uw_perception.common.arrays import Flags, Floats
from uw_perception.common.jit import kernel
from uw_perception.detect.detections import VOTING_SHARE, Detections

# x1, y1, x2, y2 in the frame's pixels.
View = tuple[int, int, int, int]
# Of a tile's side: what it shares with the next, and how near its edge a box counts as cut off.
OVERLAP, EDGE_SHARE = 0.1, 0.01
MIN_TILE_PX = 16
# Two views' boxes are one object if they agree this well where both views reach, or if this
# share of one that is cut off lies in the other.
SAME_IOU, FRAGMENT_SHARE = 0.5, 0.7


def tile_views(frame_wh: tuple[int, int], per_side: int) -> list[View]:
    """N×N tiles of one size, or none if that would be the frame itself or next to nothing."""
    if per_side == 1 or min(frame_wh) < per_side * MIN_TILE_PX:
        return []
    width, height = (round(side / (per_side - (per_side - 1) * OVERLAP)) for side in frame_wh)
    lefts = np.linspace(0, frame_wh[0] - width, per_side).round().astype(int).tolist()
    tops = np.linspace(0, frame_wh[1] - height, per_side).round().astype(int).tolist()
    return [(x, y, x + width, y + height) for y in tops for x in lefts]


def merge_views(
    views: Sequence[View],
    found: Sequence[Detections],
    classes: Sequence[str],
    min_scores: Sequence[float],
    max_count: int,
) -> Detections:
    """The first view is the whole frame. `found` are in each view's own pixels.

    They should reach down to VOTING_SHARE of `min_scores`, as a weaker part can complete a box.
    """
    view_ids = np.repeat(np.arange(len(views)), [len(each) for each in found])
    seen = np.array(views, np.float32)[view_ids]
    boxes = np.concatenate([each.boxes_xyxy for each in found]) + seen[:, [0, 1, 0, 1]]
    scores = np.concatenate([each.scores for each in found])
    class_ids = np.array([classes.index(n) for each in found for n in each.labels], np.int64)
    margins = EDGE_SHARE * np.tile(seen[:, 2:] - seen[:, :2], 2)
    is_cut = ((np.abs(boxes - seen) <= margins) & (seen != views[0])).any(1)
    rows = np.column_stack([boxes, seen, scores, class_ids, view_ids, is_cut]).astype(np.float32)
    rows = rows[np.argsort(-scores, kind="stable")]
    stays = rows[:, 8] >= np.take(min_scores, rows[:, 9].astype(int))
    _merge(rows, stays, max_count)
    best = rows[stays][:max_count]
    return Detections(best[:, :4].copy(), best[:, 8].copy(), [classes[int(i)] for i in best[:, 9]])


@kernel()
def _merge(rows: Floats, stays: Flags, max_count: int) -> None:
    """Greedy and in place, best first. Rows are box, view, score, class, view's id and is_cut."""

    def shared_area(a: Floats, b: Floats) -> float:
        return max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)

    merged, count = np.zeros(len(rows), np.bool_), 0
    for i in range(len(rows)):
        if not stays[i] or count == max_count:
            continue
        best, count, j = rows[i], count + 1, i
        while j + 1 < len(rows):
            j += 1
            other = rows[j]
            if merged[j] or other[9] != best[9] or other[10] == best[10]:
                continue
            shared = shared_area(best, other)
            if shared == 0:
                continue
            union = shared_area(best, other[4:8]) + shared_area(other, best[4:8]) - shared
            is_part = other[11] and shared > FRAGMENT_SHARE * shared_area(other, other)
            is_whole = best[11] and shared > FRAGMENT_SHARE * shared_area(best, best)
            if not (shared > SAME_IOU * union or is_part or is_whole):
                continue
            merged[j], stays[j] = True, False
            if best[11] and other[8] >= VOTING_SHARE * best[8]:
                for k in (0, 1, 4, 5):
                    best[k], best[k + 2] = min(best[k], other[k]), max(best[k + 2], other[k + 2])
                # The box has grown, so it may now meet one that was passed over.
                best[11], j = other[11], i
