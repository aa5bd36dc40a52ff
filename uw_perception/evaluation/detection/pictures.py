"""A pipeline's detections on labelled pictures."""

from collections.abc import Iterable, Sequence

import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.detect.detections import Detections
from uw_perception.evaluation.detection.matching import GroundTruth, Matcher, is_confident
from uw_perception.evaluation.detection.scores import DetectionScores
from uw_perception.evaluation.metrics.bootstrap import Interval, PairedBootstrap
from uw_perception.options import OPTIONS
from uw_perception.pipeline import Pipeline

# AP needs the whole curve, down to detections that nobody would publish.
LOWEST_SCORE = 0.001


def with_weak_detections(pipeline: Pipeline) -> Pipeline:
    """A twin whose detections, passed through `within_limit`, include all of `pipeline`'s."""
    limits = OPTIONS["max_detections"].limits
    assert limits
    lowest = min([LOWEST_SCORE, *pipeline.min_scores.values()])
    return pipeline.with_options(min_score=lowest, class_min_scores=(), max_detections=limits[1])


def within_limit(detections: Detections, pipeline: Pipeline) -> Detections:
    """Applies `max_detections`, so that a weak detection never takes a confident one's place."""
    limit, confident = (
        pipeline.options.max_detections,
        is_confident(detections, pipeline.min_scores),
    )
    ranks = np.where(confident, confident.cumsum(), np.arange(len(detections)) + 1)
    return detections.only(np.flatnonzero(ranks <= limit))


def score_pictures(
    pipeline: Pipeline, pictures: Iterable[tuple[Pixels, GroundTruth]], matcher: Matcher
) -> DetectionScores:
    """Its `summary()` has each class's AP and best threshold."""
    weak, matches = with_weak_detections(pipeline), []
    for image_bgr, truth in pictures:
        detections = weak.process(image_bgr, want_image=False).detections
        matches.append(matcher.match(within_limit(detections, pipeline), truth))
    return DetectionScores(matcher.classes, matches)


def ap50_gain(ours: DetectionScores, theirs: DetectionScores, groups: Sequence[int]) -> Interval:
    """Both saw the same pictures, which `groups` sorts into scenes."""
    return ap50_bootstrap([ours, theirs], groups).interval(0, 1)


def ap50_bootstrap(variants: Sequence[DetectionScores], groups: Sequence[int]) -> PairedBootstrap:
    return PairedBootstrap(lambda w: [each.voc_map50(w) for each in variants], np.asarray(groups))
