"""One frame's detections against its labels, by the rules of VOC and of COCO.

pycocotools scores only a whole dataset at once. A bootstrap needs each frame's part, and a long
dive needs it in a few bytes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from uw_perception.common.arrays import Flags, Floats, Ints
from uw_perception.common.jit import kernel
from uw_perception.datasets.labels import Annotation
from uw_perception.detect.detections import Detections, areas, pairwise_iou

HIT_IOU, NEAR_IOU = 0.5, 0.1
COCO_IOUS = np.linspace(0.5, 0.95, 10)
COCO_SIZES = ("all", "small", "medium", "large")
COCO_AREAS_PX = np.array([(0, 1e10), (0, 32**2), (32**2, 96**2), (96**2, 1e10)])
COCO_MAX_PER_CLASS = 100
# The two masks have a bit for each size and IoU, at size × 10 + IoU.
FOUND_ROW = np.dtype(
    [("class_id", "i2"), ("score", "f4"), ("outcome", "u1"), ("hits", "i8"), ("uncounted", "i8")]
)


class Outcome(IntEnum):
    """The false positives are those of Hoiem et al., ECCV 2012."""

    HIT = 0
    UNCOUNTED = 1
    LOCALISATION = 2
    SIMILAR_CLASS = 3
    OTHER_CLASS = 4
    BACKGROUND = 5


class GroundTruth(NamedTuple):
    """One frame's labelled objects. An optional one counts neither way."""

    boxes_xyxy: Floats
    class_ids: Ints
    optional: Flags


@dataclass(frozen=True)
class FrameMatch:
    """One frame's part of the AP and of the confusion matrix."""

    found: NDArray[Any]  # FOUND_ROW
    truth_counts: Ints  # class × COCO size
    # The index of a label and that of the confident detection on it; -1 stands for none.
    pairs: Ints
    confusions: Ints  # their classes; the class count stands for none

    @property
    def error_count(self) -> int:
        return int(np.count_nonzero(self.confusions[:, 0] != self.confusions[:, 1]))


def is_confident(detections: Detections, min_scores: Mapping[str, float]) -> Flags:
    """Whether each reaches its class's threshold."""
    return detections.scores >= np.array([min_scores.get(name, 0) for name in detections.labels])


class Matcher:
    """Scores `classes` alone; labels and detections of any other are left out."""

    def __init__(
        self,
        classes: Sequence[str],
        similar: Sequence[Sequence[str]] = (),
        min_scores: Mapping[str, float] | None = None,
        labelled: Sequence[str] | None = None,
    ) -> None:
        """`min_scores` are for the confusion matrix. Only the `labelled` classes can be false."""
        self.classes, self._min_scores = list(classes), min_scores or {}
        wanted = {name.casefold() for name in (classes if labelled is None else labelled)}
        self._ids = {n.casefold(): i for i, n in enumerate(classes) if n.casefold() in wanted}
        self._similar = np.zeros((len(classes),) * 2, bool)
        for group in similar:
            members = self._class_ids(group)
            self._similar[np.ix_(*[members[members >= 0]] * 2)] = True

    def _class_ids(self, names: Sequence[str]) -> Ints:
        return np.array([self._ids.get(name.casefold(), -1) for name in names], np.int64)

    def truth(self, annotation: Annotation, size_wh: Sequence[int]) -> GroundTruth:
        class_ids = self._class_ids([box.label for box in annotation.boxes])
        optional = np.array([box.optional for box in annotation.boxes], bool)
        parts = (annotation.boxes_xyxy(size_wh), class_ids, optional)
        return GroundTruth(*(part[class_ids >= 0] for part in parts))

    def match(self, detections: Detections, truth: GroundTruth) -> FrameMatch:
        class_ids = self._class_ids(detections.labels)
        scored = np.flatnonzero(class_ids >= 0)
        class_ids, boxes_xyxy = class_ids[scored], detections.boxes_xyxy[scored].astype(float)
        true_xyxy = truth.boxes_xyxy.astype(float)
        found_areas, true_areas = areas(boxes_xyxy), areas(true_xyxy)
        iou = pairwise_iou(boxes_xyxy, true_xyxy)
        # A crowd's box is met by any detection that lies mostly inside it.
        shared = iou * (found_areas[:, None] + true_areas) / (1 + iou)
        iou = np.where(truth.optional, shared / np.maximum(found_areas[:, None], 1e-9), iou)
        own_iou = np.where(class_ids[:, None] == truth.class_ids, iou, 0.0)

        found = np.zeros(len(class_ids), FOUND_ROW)
        found["class_id"], found["score"] = class_ids, detections.scores[scored]
        found["outcome"] = self._voc_outcomes(iou, own_iou, class_ids, truth)
        counted = _in_sizes(true_areas) & ~truth.optional
        found["hits"], found["uncounted"] = _coco_masks(
            own_iou, class_ids, _in_sizes(found_areas), counted, truth.optional
        )
        of_class = np.arange(len(self.classes))[:, None] == truth.class_ids
        confident = is_confident(detections, self._min_scores)[scored]
        labels, rows = _pairs(iou[confident], class_ids[confident], truth).T
        # An index of -1 picks the value that is appended.
        none = len(self.classes)
        pairs = [labels, np.append(scored[confident], -1)[rows]]
        classes = [
            np.append(truth.class_ids, none)[labels],
            np.append(class_ids[confident], none)[rows],
        ]
        counts = of_class.astype(np.int64) @ counted.T
        return FrameMatch(found, counts, np.column_stack(pairs), np.column_stack(classes))

    def _voc_outcomes(
        self, iou: Floats, own_iou: Floats, class_ids: Ints, truth: GroundTruth
    ) -> Ints:
        near = iou >= NEAR_IOU
        similar = self._similar[np.ix_(class_ids, truth.class_ids)]
        outcomes: Ints = np.select(
            [(own_iou >= NEAR_IOU).any(1), (near & similar).any(1), near.any(1)],
            [Outcome.LOCALISATION, Outcome.SIMILAR_CLASS, Outcome.OTHER_CLASS],
            Outcome.BACKGROUND,
        )
        outcomes[(own_iou[:, truth.optional] >= HIT_IOU).any(1)] = Outcome.UNCOUNTED
        wanted_iou = own_iou[:, ~truth.optional]
        if len(rows := np.flatnonzero((wanted_iou >= HIT_IOU).any(1))):
            # Each tries only the object that it overlaps most, and the best score there wins.
            _, first = np.unique(wanted_iou[rows].argmax(1), return_index=True)
            outcomes[rows[first]] = Outcome.HIT
        return outcomes


def _pairs(iou: Floats, class_ids: Ints, truth: GroundTruth) -> Ints:
    """Detections claim objects of their own class first, and then of any class."""
    pairs, free, waiting = [], ~truth.optional, list(range(len(class_ids)))
    for any_class in (False, True):
        for row in waiting.copy():
            fit = iou[row] * (free & ((truth.class_ids == class_ids[row]) | any_class))
            if fit.max(initial=0) >= HIT_IOU:
                free[fit.argmax()] = False
                waiting.remove(row)
                pairs.append((fit.argmax(), row))
    excused = iou[:, truth.optional].max(1, initial=0) >= HIT_IOU
    pairs += [(-1, row) for row in waiting if not excused[row]]
    pairs += [(label, -1) for label in np.flatnonzero(free)]
    return np.array(pairs, np.int64).reshape(-1, 2)


def _in_sizes(areas_px: Floats) -> Flags:
    return (areas_px >= COCO_AREAS_PX[:, :1]) & (areas_px <= COCO_AREAS_PX[:, 1:])


@kernel()
def _coco_masks(
    own_iou: Floats, class_ids: Ints, found_in_size: Flags, counted: Flags, optional: Flags
) -> tuple[Ints, Ints]:
    """Best score first, each takes the free object that it overlaps most; counted ones first."""
    count, objects = own_iou.shape
    hits, uncounted = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for bit in range(len(counted) * len(COCO_IOUS)):
        size, taken = bit // len(COCO_IOUS), np.zeros(objects, np.bool_)
        for row in range(count):
            best, best_fit = -1, 0.0
            for i in range(objects):
                if own_iou[row, i] >= COCO_IOUS[bit % len(COCO_IOUS)] and not taken[i]:
                    fit = own_iou[row, i] + counted[size, i]
                    if fit >= best_fit:
                        best, best_fit = i, fit
            if best >= 0:
                taken[best] = not optional[best]
            if best >= 0 and counted[size, best]:
                hits[row] |= 1 << bit
            elif best >= 0 or not found_in_size[size, row]:
                uncounted[row] |= 1 << bit
    for row in range(COCO_MAX_PER_CLASS, count):
        if np.sum(class_ids[:row] == class_ids[row]) >= COCO_MAX_PER_CLASS:
            hits[row], uncounted[row] = 0, -1
    return hits, uncounted
