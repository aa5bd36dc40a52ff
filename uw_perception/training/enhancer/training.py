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
from uw_perception.pipeline import Pipeline
from uw_perception.runtime.models import Card, Model, open_model
from uw_perception.training import augment, loop
from uw_perception.training.detector.crop_sampler import CropSampler
from uw_perception.training.detector.crops import to_batch, to_targets
from uw_perception.training.detector.losses import object_focused_loss
from uw_perception.training.detector.matching import match
from uw_perception.training.detector.scenes import Scene, checksums, load_scenes
from uw_perception.training.enhancer.correction import apply_correction
from uw_perception.training.enhancer.net import EnhancerConfig, EnhancerNet
from uw_perception.training.enhancer.pair_views import (
    PairSampler,
    load_lamp_lit,
    load_pairs,
    shrink_for_storage,
)
from uw_perception.training.enhancer.perceptor import enhance_crops, load_perceptor, predict
from uw_perception.training.job import Job, checksum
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
# One scene through two waters must give one picture, even where that is not the reference.
PAIRS_PER_TWO_WATERS = 10
CONSISTENCY_WEIGHT = 0.35


@dataclass(frozen=True)
class EnhancerRecipe:
    """The data and models that `uw train enhancer` is given."""

    pairs: Sequence[Path]
    data: Sequence[Path] = ()
    detector: str = "default"
    in_air: Sequence[Path] = ()
    lamp_lit: Sequence[str] = ()
    init: str | None = None


def new_enhancer() -> tuple[EnhancerNet, Card]:
    network = {"architecture": "correction", **asdict(EnhancerConfig())}
    return EnhancerNet(EnhancerConfig()), Card("enhancer", network, [THUMBNAIL_SIDE] * 2)


def train_enhancer(recipe: EnhancerRecipe, run: Run) -> None:
    net, card = new_enhancer()
    if start := open_model("enhancer", recipe.init) if recipe.init else None:
        net, card = load_as(EnhancerNet, start), start.card
    net = loop.place(net, run.device)

    data: list[str] = []
    sampler, images_checksum = _load_pairs(recipe, data)
    steps = [_pair_step(net, sampler, run)] * PAIR_STEPS_PER_LABELLED_STEP
    detector, scenes = None, []
    if recipe.data:
        detector = open_model("detector", recipe.detector)
        for dataset in (read_dataset(location, "train") for location in recipe.data):
            scenes.append(load_scenes(dataset, detector.card.classes, detector.card.input_wh))
            data.append(f"{dataset.root.name}: {len(dataset.images)} labelled train images")
        if not any(len(scene.class_ids) for each in scenes for scene in each):
            raise InputError(
                f"--data has none of the detector's classes: {', '.join(detector.card.classes)}."
            )
        steps.append(_perceptor_step(net, detector, scenes, run))

    def take_step(number: int, rng: np.random.Generator) -> loop.Step:
        return steps[number % len(steps)](number, rng)

    content = checksums([scene for each in scenes for scene in each])
    content["images"] ^= images_checksum
    job = Job({"data": data, **content}, {"init": start, "detector": detector})
    trained, progress = run.train(net, take_step, job)
    run.finish(trained, card, data, progress)


def _load_pairs(recipe: EnhancerRecipe, data: list[str]) -> tuple[PairSampler, int]:
    """With the pictures' checksum. Each source is noted in `data`."""
    datasets = [load_pairs(root, data) for root in recipe.pairs]
    in_air: list[Pixels] = []
    for folder in recipe.in_air:
        if not (paths := list_images(folder)):
            raise InputError(f"{folder} has no images.")
        in_air += (shrink_for_storage(read_image_bgr(path)) for path in paths)
        data.append(f"{'/'.join(folder.resolve().parts[-2:])}: {len(paths)} in-air pictures")
    lamp_lit = []
    for footage in recipe.lamp_lit:
        with Pipeline(recipe.init or "default", None, "cpu") as teacher:
            lamp_lit += load_lamp_lit(footage, teacher, data)
    pictures = [image for pairs in datasets for pair in pairs for image in pair]
    pictures += [*in_air, *(raw for raw, _ in lamp_lit)]
    return PairSampler(datasets, in_air, lamp_lit), checksum(pictures)


def _pair_step(net: EnhancerNet, sampler: PairSampler, run: Run) -> loop.TakeStep:
    def take_step(_: int, rng: np.random.Generator) -> loop.Step:
        twins = run.batch_size // PAIRS_PER_TWO_WATERS
        drawn = []
        for _ in range(twins):
            *inputs, target = sampler.draw_in_two_waters(rng)
            drawn += [(each, target) for each in inputs]
        drawn += [sampler.draw(rng) for _ in range(run.batch_size - 2 * twins)]
        views, references = zip(*drawn, strict=True)
        scored = np.s_[SCORED_STRIDE // 2 :: SCORED_STRIDE, SCORED_STRIDE // 2 :: SCORED_STRIDE]
        raw, reference = (
            to_batch([image[scored] for image in images], run.device).contiguous() / 255
            for images in (views, references)
        )
        enhanced = apply_correction(raw, predict(net, views, run.device))
        pictures = {"raw": raw, "enhanced": enhanced, "reference": reference}
        losses = {"picture": picture_loss(enhanced, reference)}
        if twins:
            difference = enhanced[: 2 * twins : 2] - enhanced[1 : 2 * twins : 2]
            losses["consistency"] = CONSISTENCY_WEIGHT * difference.abs().mean()
        return loop.Step(losses, pictures)

    return take_step


def _perceptor_step(
    net: EnhancerNet, detector: Model, scenes: Sequence[Sequence[Scene]], run: Run
) -> loop.TakeStep:
    perceptor = load_perceptor(detector, run.device)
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
