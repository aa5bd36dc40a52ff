"""`uw train detector`: from labelled datasets to a model folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from uw_perception.datasets.labels import merge_classes
from uw_perception.datasets.reading import Dataset, read_dataset
from uw_perception.errors import InputError
from uw_perception.pipeline import Pipeline
from uw_perception.runtime.enhancers import Method
from uw_perception.runtime.models import Card, Model, open_model
from uw_perception.training import loop
from uw_perception.training.detector.crops import to_batch, to_targets
from uw_perception.training.detector.losses import detector_loss
from uw_perception.training.detector.mobile_maps import MobileMaps
from uw_perception.training.detector.quantization import CALIBRATION_FRAMES
from uw_perception.training.detector.scenes import checksums, load_background, load_scenes
from uw_perception.training.detector.simulated_scenes import simulate_scenes, simulate_structures
from uw_perception.training.detector.ssd import NETWORKS, Ssd
from uw_perception.training.detector.views import ViewSampler
from uw_perception.training.job import Job
from uw_perception.training.model_files import load_as
from uw_perception.training.precision import fast_precision
from uw_perception.training.run import Run

STRUCTURES_PER_SIM_FRAME = 8


@dataclass(frozen=True)
class DetectorRecipe:
    """The data, models and augmentation that `uw train detector` is given."""

    data: Sequence[Path]
    crop_px: int = 256
    init: str | None = None
    enhancer: str | None = None
    sim_frames: int = 0
    network: str = "mobile"
    same_water: bool = False
    background: Sequence[Path] = ()
    classes: Sequence[str] = ()  # none means all that the data has


def train_detector(recipe: DetectorRecipe, run: Run) -> None:
    datasets = [read_dataset(location, "train") for location in recipe.data]
    classes = _choose_classes(recipe.classes, datasets)
    start = open_model("detector", recipe.init) if recipe.init else None
    net, card = _starting_point(start, recipe.network, classes)
    net = loop.place(net, run.device)

    scenes = [load_scenes(dataset, classes, card.input_wh) for dataset in datasets]
    data = [f"{dataset.root.name}: {len(dataset.images)} train images" for dataset in datasets]
    for location in recipe.background:
        scenes.append(load_background(location, len(classes), card.input_wh))
        data.append(f"{location.resolve().name}: {len(scenes[-1])} background images")
    if recipe.sim_frames:
        scenes.append(simulate_scenes(recipe.sim_frames, classes, card.input_wh))
        scenes.append(
            simulate_structures(
                STRUCTURES_PER_SIM_FRAME * recipe.sim_frames, classes, card.input_wh
            )
        )
        data.append(f"simulated camera: {recipe.sim_frames} frames, on which no score is quoted")

    def take_step(_: int, rng: np.random.Generator) -> loop.Step:
        if recipe.init and isinstance(net.maps, MobileMaps):
            net.maps.freeze_early_layers()
        crops, views = zip(*sampler.draw_batch(run.batch_size, rng), strict=True)
        images = to_batch(views, run.device)
        with fast_precision(run.device):
            output = net(images)
        loss = detector_loss(net.config, output, to_targets(crops, run.device))
        return loop.Step({"detection": loss}, {"crops": images[: loop.SAMPLE_COUNT] / 255})

    settings = {
        "classes": classes,
        "data": data,
        "network": card.network,
        "crop": recipe.crop_px,
        "same_water": recipe.same_water,
        **checksums([scene for each in scenes for scene in each]),
    }
    with Pipeline(recipe.enhancer, None, "cpu") as enhancer:
        # The other enhancers take longer over one frame than the detector over a batch.
        new_waters = not (enhancer.is_image_to_image or recipe.same_water)
        sampler = ViewSampler(scenes, recipe.crop_px, card.input_wh, enhancer, new_waters)
        seen = enhancer.enhancer
        models = {"init": start, "enhancer": seen.name if isinstance(seen, Method) else seen}
        trained, progress = run.train(net, take_step, Job(settings, models))
        calibration_bgr = sampler.whole_frames(min(CALIBRATION_FRAMES, sum(map(len, scenes))))
    card = replace(card, trained_on=recipe.enhancer if enhancer.enhancer else "none")
    run.finish(trained, card, data, progress, calibration_bgr)


def _choose_classes(wanted: Sequence[str], datasets: Sequence[Dataset]) -> tuple[str, ...]:
    labelled = merge_classes(dataset.classes for dataset in datasets)
    if strangers := merge_classes([labelled, wanted])[len(labelled) :]:
        raise InputError(
            f"--classes has {', '.join(strangers)}, but the data has only: {', '.join(labelled)}."
        )
    return merge_classes([wanted]) or labelled


def _starting_point(start: Model | None, name: str, classes: Sequence[str]) -> tuple[Ssd, Card]:
    if start is None:
        config, input_wh = NETWORKS[name]
        try:
            net = Ssd(len(classes), config, pretrained=True)
        except OSError as error:
            raise InputError(
                "The backbone's ImageNet weights could not be downloaded from huggingface.co; "
                "go online, or start from the shipped detector with --init default."
            ) from error
        network = {"architecture": "ssd", "class_count": len(classes), **asdict(config)}
        return net, Card("detector", network, input_wh, list(classes))

    network = {**start.card.network, "class_count": len(classes)}
    card = replace(start.card, network=network, classes=list(classes), min_scores={})
    return with_classes(load_as(Ssd, start), start.card.classes, classes), card


@torch.no_grad()
def with_classes(old: Ssd, old_classes: Sequence[str], classes: Sequence[str]) -> Ssd:
    """A copy that knows `classes`. Those of the same name keep their weights."""
    net = Ssd(len(classes), old.config)
    net.maps.load_state_dict(old.maps.state_dict())
    known = {name.casefold(): 4 + i for i, name in enumerate(old_classes)}
    old_rows = [0, 1, 2, 3] + [known.get(name.casefold()) for name in classes]
    for value, old_value in zip(net.heads.parameters(), old.heads.parameters(), strict=True):
        for row, old_row in enumerate(old_rows):
            if old_row is not None:
                value[row :: net.row_length] = old_value[old_row :: old.row_length]
    return net
