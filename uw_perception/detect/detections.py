"""From the network's candidate boxes to a frame's detections."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from uw_perception.arrays import Floats, Ints
from uw_perception.detect.letterbox import Letterbox

# A back end gives up to this many rows of x1, y1, x2, y2, score, class, best first.
CANDIDATE_COUNT = 2000
MAX_DETECTIONS = 300
SUPPRESSION_IOU = 0.55
# A box that lies in the letterbox's padding is clipped to almost nothing.
MIN_SHARE_IN_FRAME = 0.25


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


def select_detections(
    candidates: Floats,
    letterbox: Letterbox,
    classes: Sequence[str],
    min_scores: Sequence[float],
    suppression_iou: float = SUPPRESSION_IOU,
    max_count: int = MAX_DETECTIONS,
) -> Detections:
    """`min_scores` has one for each class."""
    # This first pass also drops rows of NaN, whose class is no index.
    candidates = candidates[candidates[:, 4] >= min(min_scores)]
    candidates = candidates[candidates[:, 4] >= np.take(min_scores, candidates[:, 5].astype(int))]
    visible_xyxy = candidates[:, :4].clip(0, letterbox.content_wh * 2)
    in_frame = areas(visible_xyxy) > MIN_SHARE_IN_FRAME * areas(candidates[:, :4])
    if not in_frame.any():
        return Detections()
    boxes_xyxy, (scores, class_ids) = visible_xyxy[in_frame], candidates[in_frame, 4:].T

    # Shifting each class into a region of its own keeps suppression within a class.
    shifted_xy = boxes_xyxy[:, :2] + class_ids[:, None] * max(letterbox.content_wh)
    boxes_xywh = np.hstack([shifted_xy, boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]])
    kept = cv2.dnn.NMSBoxes(boxes_xywh.tolist(), scores.tolist(), 0.0, suppression_iou)
    best = np.array(kept, int).ravel()[:max_count]
    return Detections(
        letterbox.to_frame(boxes_xyxy[best].astype(np.float32)),
        scores[best],
        [classes[int(class_id)] for class_id in class_ids[best]],
    )
