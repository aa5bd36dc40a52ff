"""Many frames' matches as AP, curves and counts of errors. AP is in percent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from uw_perception.common.arrays import Flags, Floats, Ints
from uw_perception.evaluation.detection.matching import COCO_IOUS, COCO_SIZES, FrameMatch, Outcome

RECALLS = np.linspace(0, 1, 101)
FALSE_POSITIVES = [outcome for outcome in Outcome if outcome >= Outcome.LOCALISATION]


@dataclass(frozen=True)
class AveragePrecisions:
    """In percent; NaN where there is no labelled object."""

    voc_ap50: float
    coco_ap: float
    coco_ap50: float
    coco_ap75: float
    coco_ap_small: float
    coco_ap_medium: float
    coco_ap_large: float


@dataclass(frozen=True)
class BestThreshold:
    """The confidence threshold with the highest F1."""

    min_score: float
    f1: float
    precision: float
    recall: float


@dataclass(frozen=True)
class ClassSummary(AveragePrecisions):
    """One class's figures."""

    objects: int
    best_threshold: BestThreshold | None  # None if nothing was found
    false_positives: Mapping[str, int]  # by cause
    precision_by_recall: list[float] | None  # at RECALLS


@dataclass(frozen=True)
class DetectionSummary(AveragePrecisions):
    """The means over the classes that have objects."""

    classes: Mapping[str, ClassSummary]
    confusion: list[list[int]]


def mean_of_known(values: Sequence[float] | Floats | Flags) -> float:
    """NaN stands for "not measured"."""
    known = np.asarray(values)[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _envelope(precision: Floats) -> Floats:
    """The best precision at each recall or any higher."""
    return np.maximum.accumulate(precision[::-1])[::-1]


def _curve(is_hit: Flags, object_count: int) -> Floats:
    """Precision at each of RECALLS."""
    ranks = np.flatnonzero(is_hit) + 1
    hits = np.arange(1, len(ranks) + 1)
    precision: Floats = np.append(_envelope(hits / ranks), 0)
    return precision[np.searchsorted(hits / object_count, RECALLS)]


class ClassRanking:
    """One class's detections over all frames, best first."""

    def __init__(self, rows: Any, frame_ids: Ints, truth_counts: Ints) -> None:
        self._rows, self._truth_counts = rows, truth_counts
        counted = rows["outcome"] != Outcome.UNCOUNTED
        self._voc, self._frame_ids = rows[counted], frame_ids[counted]
        self._is_hit = self._voc["outcome"] == Outcome.HIT
        self._hit_ranks = np.flatnonzero(self._is_hit)

    def voc_ap50(self, frame_weights: Floats) -> float:
        """The area under the curve at every point, counting each frame by its weight."""
        if not (objects := frame_weights @ self._truth_counts[:, 0]):
            return np.nan
        weights = frame_weights[self._frame_ids]
        hits, found = weights[self._hit_ranks], weights.cumsum()[self._hit_ranks]
        return float(100 * (_envelope(hits.cumsum() / np.maximum(found, 1)) * hits).sum() / objects)

    def _coco_aps(self) -> tuple[float, float, float, float, float, float]:
        """In the order of `AveragePrecisions`."""
        ap = np.full((len(COCO_SIZES), len(COCO_IOUS)), np.nan)
        for bit, (size, iou) in enumerate(np.ndindex(ap.shape)):
            if objects := self._truth_counts[:, size].sum():
                hits = self._rows["hits"][self._rows["uncounted"] >> bit & 1 == 0]
                ap[size, iou] = 100 * _curve(hits >> bit & 1, objects).mean()
        overall, small, medium, large = ap.mean(1)
        return overall, ap[0, 0], ap[0, 5], small, medium, large

    def _best_threshold(self, objects: int) -> BestThreshold | None:
        if not self._is_hit.any():
            return None
        scores = self._voc["score"]
        # A threshold cannot part equal scores.
        ends = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))
        hits, found = self._is_hit.cumsum()[ends], ends + 1
        f1 = 2 * hits / (found + objects)
        best = f1.argmax()
        precision, recall = hits[best] / found[best], hits[best] / objects
        return BestThreshold(*map(float, (scores[ends[best]], f1[best], precision, recall)))

    def summary(self) -> ClassSummary:
        objects = int(self._truth_counts[:, 0].sum())
        top_ranked = self._voc["outcome"][:objects]
        return ClassSummary(
            self.voc_ap50(np.ones(len(self._truth_counts))),
            *self._coco_aps(),
            objects,
            self._best_threshold(objects),
            {kind.name.lower(): int((top_ranked == kind).sum()) for kind in FALSE_POSITIVES},
            _curve(self._is_hit, objects).tolist() if objects else None,
        )


class DetectionScores:
    """All classes' detections over all frames."""

    def __init__(self, classes: Sequence[str], matches: Sequence[FrameMatch]) -> None:
        rows = np.concatenate([match.found for match in matches])
        frame_ids = np.repeat(np.arange(len(matches)), [len(match.found) for match in matches])
        order = np.argsort(-rows["score"], kind="stable")
        truth_counts = np.stack([match.truth_counts for match in matches], 1)
        self._rankings = {}
        for class_id, name in enumerate(classes):
            own = order[rows["class_id"][order] == class_id]
            self._rankings[name] = ClassRanking(rows[own], frame_ids[own], truth_counts[class_id])
        self._confusions = np.concatenate([match.confusions for match in matches])

    def voc_map50(self, frame_weights: Floats) -> float:
        return mean_of_known([r.voc_ap50(frame_weights) for r in self._rankings.values()])

    def summary(self) -> DetectionSummary:
        by_class = {name: ranking.summary() for name, ranking in self._rankings.items()}
        matrix = np.zeros((len(by_class) + 1,) * 2, int)
        np.add.at(matrix, tuple(self._confusions.T), 1)
        means = {
            ap.name: mean_of_known([getattr(each, ap.name) for each in by_class.values()])
            for ap in fields(AveragePrecisions)
        }
        return DetectionSummary(**means, classes=by_class, confusion=matrix.tolist())
