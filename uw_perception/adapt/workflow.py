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
from uw_perception.adapt.tuning import DETECTOR_FOLDER, Tuning, tune
from uw_perception.adapt.validation import HeldBack, check, write_report
from uw_perception.common.arrays import Flags
from uw_perception.datasets.reading import read_dataset
from uw_perception.detect.letterbox import scale_to
from uw_perception.errors import InputError
from uw_perception.evaluation.detection.matching import Truth
from uw_perception.frames.sampling import sample_footage
from uw_perception.pipeline import Pipeline
from uw_perception.runtime.enhancers import open_enhancer
from uw_perception.runtime.models import Model, copy_model, open_model
from uw_perception.training.detector.scenes import Scene, load_scenes, require_known
from uw_perception.training.distributed import rank
from uw_perception.training.run import Run

log = logging.getLogger(__name__)
MIN_LABELLED = 10
# Neighbouring frames are near twins, so runs of them are held back together: one run in five.
RUNS, HELD_EVERY = 20, 5
CHECK_PICTURES = 240


@dataclass(frozen=True)
class Adaptation:
    footage: str
    topic: str | None
    data: Sequence[Path]
    enhancer: str
    detector: str
    tunes_detector: bool


def split_runs(items: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """Those to learn from, and those held back."""
    runs = min(RUNS, len(items))
    held = [i * runs // len(items) % HELD_EVERY == 2 for i in range(len(items))]
    kept, back = ([x for x, h in zip(items, held, strict=True) if h == side] for side in (0, 1))
    return kept, back


def adapt(request: Adaptation, run: Run) -> dict[str, Any] | None:
    """The results of the check; under torchrun, only in the first process."""
    run.begin()
    enhancer, detector = open_enhancer(request.enhancer), open_model("detector", request.detector)
    if not isinstance(enhancer, Model) or enhancer.card.redraws:
        raise InputError(f"'{request.enhancer}' cannot be tuned; use an enhancer like 'default'.")
    datasets = [read_dataset(location, "train") for location in request.data]
    classes, input_wh = detector.card.classes, detector.card.input_wh
    for each in datasets:
        require_known(each.root, each.classes, classes)
    frames = sample_footage(request.footage, request.topic, MAX_IMAGES, partial(scale_to, input_wh))
    scenes = [scene for each in datasets for scene in load_scenes(each, classes, input_wh)]
    labelled = [scene for scene in scenes if len(scene.class_ids)]
    if len(labelled) < MIN_LABELLED:
        raise InputError(
            f"--data has {len(labelled)} images with objects, and {MIN_LABELLED} are needed."
        )
    training_scenes, held_scenes = split_runs(labelled)
    frames, held_frames = split_runs(frames)
    training_scenes += [scene for scene in scenes if not len(scene.class_ids)]

    log.info("Learning the water from %d frames.", len(frames) + len(held_frames))
    rng, familiar_bgr = np.random.default_rng(run.schedule.seed), [s.image_bgr for s in scenes]
    site, held_site = (learn_site(familiar_bgr, each, rng) for each in (frames, held_frames))
    data = [f"{each.root.name}: {len(each.images)} labelled train images" for each in datasets]
    data.append(f"{Path(request.footage).resolve().name}: {len(frames)} unlabelled frames")
    tuning = Tuning(enhancer, detector, request.tunes_detector, data)

    # A class that some dataset leaves unlabelled would be scored against missing boxes.
    scored = ~np.any([scene.unlabelled for scene in held_scenes], 0)
    count = min(CHECK_PICTURES, 4 * len(held_scenes))
    scene_ids = [math.floor(i * len(held_scenes) / count) for i in range(count)]
    rendered = [
        (held_site.render(held_scenes[i].image_bgr, rng), _truth(held_scenes[i], scored))
        for i in scene_ids
    ]
    held = HeldBack(np.array(classes)[scored].tolist(), rendered, scene_ids, held_frames)
    if not any(len(truth.class_ids) for _, truth in rendered):
        raise InputError("The sets in --data share no labelled class to check the result on.")

    with tempfile.TemporaryDirectory() as folder:
        candidate = Path(folder)
        tune(tuning, site, training_scenes, run, candidate)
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


def _truth(scene: Scene, scored: Flags) -> Truth:
    wanted = scored[scene.class_ids]
    class_ids = (scored.cumsum() - 1)[scene.class_ids[wanted]]
    return Truth(scene.boxes_xyxy[wanted], class_ids, np.zeros(len(class_ids), bool))
