"""`uw adapt` from start to end: learn the water, tune, check, and keep the better model."""

import logging
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from uw_perception.adapt.site import MAX_IMAGES, learn_site
from uw_perception.adapt.splits import load_splits, split_runs
from uw_perception.adapt.tuning import DETECTOR_FOLDER, Tuning, tune
from uw_perception.adapt.validation import HeldBack, check, too_few_unseen, write_report
from uw_perception.common.arrays import Flags
from uw_perception.detect.letterbox import scale_to
from uw_perception.errors import InputError
from uw_perception.evaluation.detection.matching import GroundTruth
from uw_perception.evaluation.metrics.bootstrap import MIN_GROUPS
from uw_perception.frames.sampling import sample_footage
from uw_perception.pipeline import Pipeline
from uw_perception.runtime.enhancers import open_enhancer
from uw_perception.runtime.models import Model, copy_model, open_model
from uw_perception.training.detector.scenes import Scene, checksums
from uw_perception.training.distributed import rank
from uw_perception.training.job import checksum
from uw_perception.training.run import Run

log = logging.getLogger(__name__)
MIN_LABELLED = 10
CHECK_PICTURES = 240


@dataclass(frozen=True)
class Adaptation:
    """The footage, data and models that `uw adapt` is given."""

    footage: str
    topic: str | None
    data: Sequence[Path]
    enhancer: str
    detector: str
    tunes_detector: bool


def adapt(request: Adaptation, run: Run) -> dict[str, Any] | None:
    """The results of the check; under torchrun, only in the first process."""
    enhancer, detector = open_enhancer(request.enhancer), open_model("detector", request.detector)
    if not isinstance(enhancer, Model) or enhancer.card.is_image_to_image:
        raise InputError(f"'{request.enhancer}' cannot be tuned; use an enhancer like 'default'.")
    classes, input_wh = detector.card.classes, detector.card.input_wh
    splits = load_splits(request.data, detector.card)
    frames = sample_footage(request.footage, request.topic, MAX_IMAGES, partial(scale_to, input_wh))
    scenes = [*splits.training, *splits.unseen, *splits.seen]
    if (labelled := sum(len(scene.class_ids) > 0 for scene in scenes)) < MIN_LABELLED:
        raise InputError(
            f"--data has {labelled} images with objects, and {MIN_LABELLED} are needed."
        )
    held_scenes = splits.unseen or splits.seen
    if len(splits.unseen) < MIN_GROUPS:
        log.warning(too_few_unseen(len(splits.unseen)))
    content = checksums(splits.training) | {"footage": checksum(frames)}
    frames, held_frames = split_runs(frames)

    log.info("Learning the water from %d frames.", len(frames) + len(held_frames))
    rng, familiar_bgr = np.random.default_rng(run.schedule.seed), [s.image_bgr for s in scenes]
    site, held_site = (learn_site(familiar_bgr, each, rng) for each in (frames, held_frames))
    footage = f"{Path(request.footage).resolve().name}: {len(frames)} unlabelled frames"
    tuning = Tuning(enhancer, detector, request.tunes_detector, [*splits.data, footage], content)

    # A class that some dataset leaves unlabelled would be scored against missing boxes.
    scored = ~np.any([scene.unlabelled for scene in held_scenes], 0)
    count = min(CHECK_PICTURES, 4 * len(held_scenes))
    scene_ids = [math.floor(i * len(held_scenes) / count) for i in range(count)]
    rendered = [
        (held_site.render(held_scenes[i].image_bgr, rng), _truth(held_scenes[i], scored))
        for i in scene_ids
    ]
    held = HeldBack(
        np.array(classes)[scored].tolist(), rendered, scene_ids, held_frames, len(splits.unseen)
    )
    if not any(len(truth.class_ids) for _, truth in rendered):
        raise InputError("The sets in --data share no labelled class to check the result on.")

    with tempfile.TemporaryDirectory() as folder:
        candidate = Path(folder)
        tune(tuning, site, splits.training, run, candidate)
        if rank():
            return None
        log.info("Checking the result.")
        tuned_detector = candidate / DETECTOR_FOLDER if tuning.tunes_detector else detector.folder
        with (
            Pipeline(enhancer.folder, detector.folder, "cpu") as before,
            Pipeline(candidate, tuned_detector, "cpu") as after,
        ):
            pipelines = {"before": before, "after": after}
            results = check(pipelines, held, request.footage)
            write_report(results, pipelines, held, run.out)
            kept = after if results["improved"] else before
        assert isinstance(kept.enhancer, Model) and kept.detector
        copy_model(kept.enhancer, run.out)
        if tuning.tunes_detector:
            copy_model(kept.detector, run.out / DETECTOR_FOLDER)
    return results


def _truth(scene: Scene, scored: Flags) -> GroundTruth:
    wanted = scored[scene.class_ids]
    class_ids = (scored.cumsum() - 1)[scene.class_ids[wanted]]
    return GroundTruth(scene.boxes_xyxy[wanted], class_ids, np.zeros(len(class_ids), bool))
