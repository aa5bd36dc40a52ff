"""Put each class's confidence threshold in a detector's card: choose_thresholds.py MODEL DATA...

It is the one with the best F1 over all the datasets' `val` images, which for a shipped model must
be scenes held out from `train`.
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.datasets.reading import read_dataset
from uw_perception.datasets.splits import ONLY_VAL
from uw_perception.evaluation.detection.matching import GroundTruth, Matcher
from uw_perception.evaluation.detection.pictures import score_pictures
from uw_perception.pipeline import Pipeline
from uw_perception.runtime.models import open_model
from uw_perception.training.detector.scenes import load_scenes

# Most of a dive shows fewer animals than these datasets do, so false detections weigh more at sea.
LOWEST_THRESHOLD = 0.3


def pictures(
    locations: Sequence[str], classes: Sequence[str], input_wh: Sequence[int]
) -> Iterator[tuple[Pixels, GroundTruth]]:
    for location in locations:
        for scene in load_scenes(read_dataset(Path(location), ONLY_VAL), classes, input_wh):
            if not scene.unlabelled.any():
                optional = np.zeros(len(scene.class_ids), bool)
                yield scene.image_bgr, GroundTruth(scene.boxes_xyxy, scene.class_ids, optional)


def main(folder: str, *locations: str) -> None:
    model = open_model("detector", folder)
    classes = model.card.classes
    with Pipeline("default", model.folder, "cpu") as pipeline:
        held_out = pictures(locations, classes, model.card.input_wh)
        by_class = score_pictures(pipeline, held_out, Matcher(classes)).summary().classes
    min_scores = {}
    for name, scores in by_class.items():
        best = scores.best_threshold.min_score if scores.best_threshold else 0.0
        min_scores[name] = round(max(best, LOWEST_THRESHOLD), 2)
        print(f"{name}: AP50 {scores.voc_ap50:.1f}, threshold {min_scores[name]}")
    replace(model.card, min_scores=min_scores).write(model.folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
