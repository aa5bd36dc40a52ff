"""`uw train gan`: an enhancer and a model of the water, from unpaired pictures."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np

from uw_perception.datasets.rgbd import open_rgbd
from uw_perception.enhance.summary import THUMBNAIL_SIDE
from uw_perception.enhance.upsampling import SIDE_STEP_PX
from uw_perception.errors import InputError
from uw_perception.frames.images import shrink_to
from uw_perception.frames.sampling import sample_footage
from uw_perception.runtime.models import MAX_PICTURE_SIDE_PX, Card, open_model
from uw_perception.training import distributed, loop
from uw_perception.training.detector.scenes import checksums
from uw_perception.training.enhancer.perceptor import load_perceptor
from uw_perception.training.gan.config import GanConfig
from uw_perception.training.gan.cycle import Cycle, describe_networks
from uw_perception.training.gan.views import BatchSampler, load_in_air, stored_side_px
from uw_perception.training.job import Job, checksum
from uw_perception.training.run import Run

WATER_FOLDER = "water"
MAX_WATER_FRAMES = 3000
ADAM_BETAS = (0.5, 0.999)
HELD_SHARE = 0.5


@dataclass(frozen=True)
class GanRecipe:
    config: GanConfig
    in_air: Sequence[Path]
    footage: str
    topic: str | None = None
    detector: str | None = None
    depth_unit: str | None = None


def train_gan(recipe: GanRecipe, run: Run) -> None:
    config = recipe.config
    datasets = [open_rgbd(location, "train", recipe.depth_unit) for location in recipe.in_air]
    detector, perceptor, classes = None, None, []
    if config.perceptor != "none":
        if not (recipe.detector and any(dataset.classes for dataset in datasets)):
            raise InputError(
                f"The {config.perceptor} perceptor needs labelled --in-air pictures and a "
                "--detector trained on them; without those, add perceptor=none to --config."
            )
        detector = open_model("detector", recipe.detector)
        perceptor, classes = load_perceptor(detector, run.device), detector.card.classes
        if unlabelled := [each.root for each in datasets if not each.classes]:
            raise InputError(f"{unlabelled[0]} has no labels, which the perceptor needs.")
    in_air = [each for dataset in datasets for each in load_in_air(dataset, classes, config)]
    water = sample_footage(
        recipe.footage,
        recipe.topic,
        MAX_WATER_FRAMES,
        lambda frame: shrink_to(frame, stored_side_px(config))[0],
    )
    data = [
        f"{each.root.name}: {len(each.images)} in-air pictures, with "
        f"{'their own' if each.depth_folder else 'estimated'} depth"
        for each in datasets
    ]
    data.append(f"{Path(recipe.footage).resolve().name}: {len(water)} underwater frames")

    net, sampler = loop.place(Cycle(config), run.device), BatchSampler(in_air, water, config)

    def take_step(_: int, rng: np.random.Generator) -> loop.Step:
        return net.step(sampler.draw(run.batch_size, run.device, rng), perceptor)

    schedule = replace(run.schedule, held_share=HELD_SHARE, adam_betas=ADAM_BETAS)
    if not (schedule.steps or schedule.minutes):
        pictures = config.epochs * max(len(in_air), len(water))
        schedule = replace(
            schedule, steps=math.ceil(pictures / run.batch_size / distributed.size())
        )
    fixed = {k: v for k, v in asdict(config).items() if k not in ("epochs", "learning_rate")}
    scenes, ranges_m = zip(*in_air, strict=True)
    content = checksums(scenes) | {"footage": checksum(water)}
    content["images"] ^= checksum(ranges_m)
    job = Job({"data": data, **fixed, **content}, {"detector": detector})
    trained, progress = replace(run, schedule=schedule).train(net, take_step, job)

    synthesiser, enhancer = describe_networks(config)
    side_px = THUMBNAIL_SIDE if config.enhancer == "correction" else stored_side_px(config)
    side_px = min(side_px, MAX_PICTURE_SIDE_PX) // SIDE_STEP_PX * SIDE_STEP_PX
    run.finish(trained.enhancer, Card("enhancer", enhancer, [side_px] * 2), data, progress)
    if config.enhancer != "mscnn":
        card = Card("water", synthesiser, [config.side_px] * 2)
        replace(run, out=run.out / WATER_FOLDER).finish(trained.synthesiser, card, data, progress)
