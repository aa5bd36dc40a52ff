"""A pipeline's detections on labelled pictures that are in memory."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.evaluation.bootstrap import paired_interval
from uw_perception.evaluation.detection.matching import Matcher, Truth
from uw_perception.evaluation.detection.scores import DetectionScores
from uw_perception.pipeline import Pipeline

# AP needs the whole curve, down to detections that nobody would publish.
LOWEST_SCORE = 0.001


def score_pictures(
    pipeline: Pipeline, pictures: Iterable[tuple[Pixels, Truth]], matcher: Matcher
) -> DetectionScores:
    pipeline = pipeline.with_options(min_score=LOWEST_SCORE)
    matches = [
        matcher.match(pipeline.process(image_bgr, want_image=False).detections, truth)
        for image_bgr, truth in pictures
    ]
    return DetectionScores(matcher.classes, matches)


def ap50_gain(
    ours: DetectionScores, theirs: DetectionScores, groups: Sequence[int], comparisons: int = 1
) -> dict[str, Any]:
    """With its interval. Both saw the same pictures, which `groups` sorts into scenes."""
    return paired_interval(
        lambda weights: ours.voc_map50(weights) - theirs.voc_map50(weights),
        np.asarray(groups),
        comparisons,
    )
