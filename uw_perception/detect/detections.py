"""From the network's candidate boxes to a frame's detections."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from uw_perception.common.arrays import Flags, Floats, Ints
from uw_perception.common.jit import kernel
from uw_perception.detect.letterbox import Letterbox

# A detector gives up to this many rows of x1, y1, x2, y2, score, class, best first.
CANDIDATE_COUNT = 2000
# Of the best box's score, and of its area, that another needs to have a say in its corners.
VOTING_SHARE, VOTING_IOU = 0.5, 0.6
# A box that lies in the letterbox's padding is clipped to almost nothing.
MIN_SHARE_IN_FRAME = 0.25
# Keeps the area of a barely trained detector's box finite.
MAX_LOG_PX = 10.0


@dataclass(frozen=True)
class Detections:
    """Best first. Boxes are N×4 in the frame's pixels, measured from its top left corner."""

    boxes_xyxy: Floats = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    scores: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    labels: list[str] = field(default_factory=list)
    # In a stream, the id of each one's track, from 1; 0 while it has none.
    track_ids: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def __post_init__(self) -> None:
        if len(self.track_ids) != len(self.labels):
            object.__setattr__(self, "track_ids", np.zeros(len(self.labels), np.int64))

    def only(self, indices: Ints) -> "Detections":
        labels = [self.labels[i] for i in indices]
        return Detections(
            self.boxes_xyxy[indices], self.scores[indices], labels, self.track_ids[indices]
        )

    def track_names(self) -> list[str]:
        """As messages hold them: empty for none."""
        return [str(track_id or "") for track_id in self.track_ids.tolist()]

    def __len__(self) -> int:
        return len(self.labels)

    def rows(self) -> list[tuple[list[float], float, str]]:
        """Box, score and label of each, as plain Python values."""
        return list(zip(self.boxes_xyxy.tolist(), self.scores.tolist(), self.labels, strict=True))


def centre_and_size(box_xyxy: Sequence[float]) -> tuple[float, float, float, float]:
    x1, y1, x2, y2 = box_xyxy
    return (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1


def areas(boxes_xyxy: Floats) -> Floats:
    sides: Floats = np.maximum(boxes_xyxy[..., 2:] - boxes_xyxy[..., :2], 0)
    return sides[..., 0] * sides[..., 1]


def pairwise_iou(a_xyxy: Floats, b_xyxy: Floats) -> Floats:
    a, b = a_xyxy[:, None], b_xyxy[None]
    corners = [np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])]
    shared = areas(np.concatenate(corners, -1))
    iou: Floats = shared / np.maximum(areas(a) + areas(b) - shared, 1e-9)
    return iou


def best_candidates(boxes_scores: Floats, min_score: float) -> Floats:
    """From rows of a box and a score for each class."""
    scores = boxes_scores[:, 4:].ravel()
    best = np.flatnonzero(scores >= min_score)
    best = best[np.argsort(-scores[best], kind="stable")[:CANDIDATE_COUNT]]
    rows, class_ids = np.divmod(best, boxes_scores.shape[1] - 4)
    return np.column_stack([boxes_scores[rows, :4], scores[best], class_ids.astype(np.float32)])


def score_logits(rows: Floats, min_score: float) -> Floats:
    """As `best_candidates`, from the SSD's rows, which this overwrites.

    Each has a centre, the logs of a width and a height, and logits; the background's is zero.
    """
    # No class can score more than it would against the background alone.
    least = math.log(max(min_score, 1e-30) / max(1 - min_score, 1e-30))
    return best_candidates(rows[: _decode_confident(rows, least)], min_score)


@kernel()
def _decode_confident(rows: Floats, least_logit: float) -> int:
    """Moves those rows to the front, as corners and scores, and counts them."""
    count = 0
    for i in range(len(rows)):
        confident = False
        for k in range(4, rows.shape[1]):
            confident |= rows[i, k] >= least_logit
        if not confident:
            continue
        for axis in range(2):
            centre, half = rows[i, axis], math.exp(min(rows[i, 2 + axis], MAX_LOG_PX)) / 2
            rows[count, axis], rows[count, 2 + axis] = centre - half, centre + half
        total = 1.0
        for k in range(4, rows.shape[1]):
            rows[count, k] = math.exp(min(rows[i, k], 60))
            total += rows[count, k]
        for k in range(4, rows.shape[1]):
            rows[count, k] /= total
        count += 1
    return count


@kernel()
def _nms(rows: Floats, stays: Flags, max_iou: float) -> None:
    """Greedy non-maximum suppression within each class, in place, of rows that are best first.

    Each box that stays becomes the mean of its near twins (S. Gidaris and N. Komodakis, 2015).
    """
    for i in range(len(rows)):
        if not stays[i]:
            continue
        x1, y1, x2, y2, score = rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3], rows[i, 4]
        weight = score + 1e-9
        for j in range(i + 1, len(rows)):
            if rows[j, 5] != rows[i, 5]:
                continue
            left, top, right, bottom = rows[j, 0], rows[j, 1], rows[j, 2], rows[j, 3]
            shared = max(min(x2, right) - max(x1, left), 0) * max(min(y2, bottom) - max(y1, top), 0)
            iou = shared / ((x2 - x1) * (y2 - y1) + (right - left) * (bottom - top) - shared)
            stays[j] = stays[j] and iou <= max_iou
            if iou > max_iou and iou >= VOTING_IOU and rows[j, 4] >= VOTING_SHARE * score:
                weight += rows[j, 4]
                for k in range(4):
                    rows[i, k] += rows[j, 4] / weight * (rows[j, k] - rows[i, k])


def select_detections(
    candidates: Floats,
    letterbox: Letterbox,
    classes: Sequence[str],
    min_scores: Sequence[float],
    suppression_iou: float,
    max_count: int,
) -> Detections:
    """`candidates` are best first, and `min_scores` has one for each class."""
    # This also drops rows of NaN, whose class is no index.
    rows = candidates[candidates[:, 4] >= VOTING_SHARE * min(min_scores)].astype(np.float32)
    whole_areas = areas(rows[:, :4])
    rows[:, :4] = np.minimum(np.maximum(rows[:, :4], 0), letterbox.content_wh * 2)
    rows = rows[areas(rows[:, :4]) > MIN_SHARE_IN_FRAME * whole_areas]
    stays = rows[:, 4] >= np.take(min_scores, rows[:, 5].astype(int))
    _nms(rows, stays, float(suppression_iou))
    best = rows[stays][:max_count]
    labels = [classes[int(class_id)] for class_id in best[:, 5].tolist()]
    return Detections(letterbox.to_frame(best[:, :4]), best[:, 4].copy(), labels)
