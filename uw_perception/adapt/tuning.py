"""Tunes the enhancer through the detector, on labelled images rendered into a site's water."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from uw_perception.adapt.site import Site
from uw_perception.common.arrays import Pixels
from uw_perception.pipeline import Pipeline
from uw_perception.runtime.models import Model
from uw_perception.training import loop
from uw_perception.training.detector.crop_sampler import CropSampler
from uw_perception.training.detector.crops import to_targets
from uw_perception.training.detector.losses import detector_loss
from uw_perception.training.detector.quantization import CALIBRATION_FRAMES
from uw_perception.training.detector.scenes import Scene
from uw_perception.training.distributed import rank
from uw_perception.training.enhancer.net import EnhancerNet
from uw_perception.training.enhancer.perceptor import enhance_crops, load_perceptor
from uw_perception.training.job import Job
from uw_perception.training.model_files import load_as
from uw_perception.training.precision import fast_precision
from uw_perception.training.run import Run

CROP_WH = (224, 224)
# Left to the detector alone, the picture drifts into colours that only the detector likes.
PICTURE_WEIGHT = 6.0
DETECTOR_FOLDER = "detector"
# The detector's normalisation is frozen, so it takes smaller steps than the enhancer.
DETECTOR_RATE_SHARE = 0.15


@dataclass(frozen=True)
class Tuning:
    """The models to tune, and what the card and the checkpoint record of the data."""

    enhancer: Model
    detector: Model
    tunes_detector: bool
    data: Sequence[str]
    checksums: Mapping[str, int]  # of the labelled images and the footage


def tune(tuning: Tuning, site: Site, scenes: Sequence[Scene], run: Run, candidate: Path) -> None:
    """The checkpoint goes in the run's folder, and the tuned models in `candidate`."""
    enhancer, teacher = (
        loop.place(load_as(EnhancerNet, tuning.enhancer), run.device) for _ in range(2)
    )
    detector = load_perceptor(tuning.detector, run.device)
    trained = nn.ModuleDict({"enhancer": enhancer})
    if tuning.tunes_detector:
        trained["detector"] = detector.requires_grad_(True)
    sampler = CropSampler([scenes])

    def take_step(_: int, rng: np.random.Generator) -> loop.Step:
        crops = [sampler.draw(CROP_WH, rng) for _ in range(run.batch_size)]
        familiar_bgr: list[Pixels] = [crop.scene.image_bgr for crop in crops]
        rendered_bgr = [site.render(image_bgr, rng) for image_bgr in familiar_bgr]
        rendered, enhanced = enhance_crops(enhancer, rendered_bgr, crops, run.device)
        with torch.no_grad():
            wanted = enhance_crops(teacher, familiar_bgr, crops, run.device)[1]
        with fast_precision(run.device):
            output = detector.eval()(enhanced * 255)
        # Background counts too: with Eq. 15 alone, nothing would stop stones turning into urchins.
        losses = {
            "detection": detector_loss(detector.config, output, to_targets(crops, run.device)),
            "picture": PICTURE_WEIGHT * (enhanced - wanted).abs().mean(),
        }
        return loop.Step(losses, {"rendered": rendered, "enhanced": enhanced, "wanted": wanted})

    job = Job(
        {"data": tuning.data, "tune_detector": tuning.tunes_detector, **tuning.checksums},
        {"enhancer": tuning.enhancer, "detector": tuning.detector},
    )
    schedule = replace(run.schedule, rate_shares={"detector": DETECTOR_RATE_SHARE})
    tuned, progress = replace(run, schedule=schedule).train(trained, take_step, job)
    record = (tuning.data, progress)
    replace(run, out=candidate).finish(tuned["enhancer"], tuning.enhancer.card, *record)
    if tuning.tunes_detector and not rank():
        card = replace(tuning.detector.card, trained_on=str(run.out))
        rng = np.random.default_rng(0)
        sample = [
            sampler.draw(CROP_WH, rng).scene for _ in range(min(CALIBRATION_FRAMES, len(scenes)))
        ]
        with Pipeline(candidate, None, "cpu") as pipeline:
            seen_bgr = [
                pipeline.process(site.render(s.image_bgr, rng)).enhanced_bgr for s in sample
            ]
        replace(run, out=candidate / DETECTOR_FOLDER).finish(
            tuned["detector"], card, *record, seen_bgr
        )
