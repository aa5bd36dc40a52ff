"""`uw train enhancer`: pairs alternate with labelled batches that a frozen SSD scores."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.datasets.reading import read_dataset
from uw_perception.enhance.summary import THUMBNAIL_SIDE
from uw_perception.errors import InputError
from uw_perception.frames.images import list_images, read_image_bgr
from uw_perception.runtime.models import Card, open_model
from uw_perception.training import augment, loop
from uw_perception.training.detector.crop_sampler import CropSampler
from uw_perception.training.detector.crops import to_batch, to_targets
from uw_perception.training.detector.losses import object_focused_loss
from uw_perception.training.detector.matching import match
from uw_perception.training.detector.scenes import load_scenes
from uw_perception.training.enhancer.correction import apply_correction
from uw_perception.training.enhancer.net import EnhancerConfig, EnhancerNet
from uw_perception.training.enhancer.pair_views import PairSampler, load_pairs, shrink_for_storage
from uw_perception.training.enhancer.perceptor import enhance_crops, load_perceptor, predict
from uw_perception.training.model_files import load_as
from uw_perception.training.picture_losses import picture_loss
from uw_perception.training.precision import fast_precision
from uw_perception.training.run import Run
from uw_perception.training.waters import submerge

# The correction acts on each pixel alone, so a sample of the pixels scores it as well as all.
SCORED_STRIDE = 4
# At 0.02 the detector's taste shows in the picture, as patches of pink and green.
OBJECT_FOCUSED_WEIGHT = 0.005
PAIRS_PER_LABELLED_CROP = 8
SUBMERGED_SHARE = 0.6
CROP_WH = (192, 192)
PAIR_STEPS_PER_LABELLED_STEP = 3


@dataclass(frozen=True)
class EnhancerRecipe:
    pairs: Sequence[Path]
    data: Sequence[Path] = ()
    detector: str = "default"
    in_air: Sequence[Path] = ()
    init: str | None = None


def new_enhancer() -> tuple[EnhancerNet, Card]:
    network = {"architecture": "correction", **asdict(EnhancerConfig())}
    return EnhancerNet(EnhancerConfig()), Card("enhancer", network, [THUMBNAIL_SIDE] * 2)


def train_enhancer(recipe: EnhancerRecipe, run: Run) -> None:
    run.begin()
    net, card = new_enhancer()
    if recipe.init:
        start = open_model("enhancer", recipe.init)
        net, card = load_as(EnhancerNet, start), start.card
    net = loop.place(net, run.device)

    data: list[str] = []
    steps = [_pair_step(net, recipe, run, data)] * PAIR_STEPS_PER_LABELLED_STEP
    if recipe.data:
        steps.append(_perceptor_step(net, recipe, run, data))

    def take_step(number: int, rng: np.random.Generator) -> loop.Step:
        return steps[number % len(steps)](number, rng)

    identity = {"data": data, **card.sha256}
    trained, progress = loop.train(net, take_step, run.schedule, run.out, identity)
    run.finish(trained, card, data, progress)


def _pair_step(
    net: EnhancerNet, recipe: EnhancerRecipe, run: Run, data: list[str]
) -> loop.TakeStep:
    """Loads the pairs, and notes them in `data`."""
    datasets = [load_pairs(root, data) for root in recipe.pairs]
    in_air: list[Pixels] = []
    for folder in recipe.in_air:
        if not (paths := list_images(folder)):
            raise InputError(f"{folder} has no images.")
        in_air += (shrink_for_storage(read_image_bgr(path)) for path in paths)
        data.append(f"{'/'.join(folder.resolve().parts[-2:])}: {len(paths)} in-air pictures")
    sampler = PairSampler(datasets, in_air)

    def take_step(_: int, rng: np.random.Generator) -> loop.Step:
        views, references = zip(*(sampler.draw(rng) for _ in range(run.batch_size)), strict=True)
        scored = np.s_[SCORED_STRIDE // 2 :: SCORED_STRIDE, SCORED_STRIDE // 2 :: SCORED_STRIDE]
        raw, reference = (
            to_batch([image[scored] for image in images], run.device).contiguous() / 255
            for images in (views, references)
        )
        enhanced = apply_correction(raw, predict(net, views, run.device))
        pictures = {"raw": raw, "enhanced": enhanced, "reference": reference}
        return loop.Step({"picture": picture_loss(enhanced, reference)}, pictures)

    return take_step


def _perceptor_step(
    net: EnhancerNet, recipe: EnhancerRecipe, run: Run, data: list[str]
) -> loop.TakeStep:
    """Loads the labelled images and the frozen detector, and notes them in `data`."""
    detector = open_model("detector", recipe.detector)
    perceptor = load_perceptor(detector, run.device)
    scenes = []
    for dataset in (read_dataset(location, "train") for location in recipe.data):
        scenes.append(load_scenes(dataset, detector.card.classes, detector.card.input_wh))
        data.append(f"{dataset.root.name}: {len(dataset.images)} labelled train images")
    sampler = CropSampler(scenes)

    def in_other_water(image_bgr: Pixels, rng: np.random.Generator) -> Pixels:
        if rng.random() < SUBMERGED_SHARE:
            return submerge(image_bgr, rng)
        return augment.change_water(image_bgr, rng, rng.random())

    def take_step(_: int, rng: np.random.Generator) -> loop.Step:
        count = max(run.batch_size // PAIRS_PER_LABELLED_CROP, 1)
        crops = [sampler.draw(CROP_WH, rng) for _ in range(count)]
        frames = [in_other_water(crop.scene.image_bgr, rng) for crop in crops]
        raw, enhanced = enhance_crops(net, frames, crops, run.device)
        with fast_precision(run.device):
            output = perceptor(enhanced * 255)
        loss = object_focused_loss(
            output, match(perceptor.config, output, to_targets(crops, run.device))
        )
        pictures = {"labelled": raw, "labelled, enhanced": enhanced}
        return loop.Step({"object-focused": OBJECT_FOCUSED_WEIGHT * loss}, pictures)

    return take_step
