"""Which labelled images tune the enhancer, and which check the result."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from uw_perception.datasets.reading import read_dataset
from uw_perception.datasets.splits import ONLY_VAL
from uw_perception.errors import InputError
from uw_perception.runtime.models import Card
from uw_perception.training.detector.scenes import Scene, load_scenes, require_known
from uw_perception.training.job import checksum

# Neighbouring frames are near twins, so runs of them are held back together: one run in five.
RUNS, HELD_EVERY = 20, 5
MAX_VAL_IMAGES = 240
Item = TypeVar("Item")


@dataclass
class Splits:
    """A detector's scores on its own training images would make any tuning look good."""

    data: list[str] = field(default_factory=list)  # for the card
    training: list[Scene] = field(default_factory=list)
    unseen: list[Scene] = field(default_factory=list)  # by the tuning and by the detector
    seen: list[Scene] = field(default_factory=list)  # by the detector alone


def split_runs(items: Sequence[Item]) -> tuple[list[Item], list[Item]]:
    """Those to learn from, and those held back."""
    runs = min(RUNS, len(items))
    held = [i * runs // len(items) % HELD_EVERY == 2 for i in range(len(items))]
    kept, back = ([x for x, h in zip(items, held, strict=True) if h == side] for side in (0, 1))
    return kept, back


def load_splits(locations: Sequence[Path], detector: Card) -> Splits:
    """A dataset's `val` is held back, or else a fifth of its `train`."""
    splits = Splits()
    trained_on = [entry for run in detector.training for entry in run.get("data", ())]
    for location in locations:
        dataset = read_dataset(location, "train")
        require_known(dataset.root, dataset.classes, detector.classes)
        splits.data.append(f"{dataset.root.name}: {len(dataset.images)} labelled train images")
        scenes = load_scenes(dataset, detector.classes, detector.input_wh)
        if val := _load_val(location, scenes, detector):
            splits.training += scenes
            splits.unseen += val
            continue
        kept, held = split_runs([scene for scene in scenes if len(scene.class_ids)])
        splits.training += [*kept, *(scene for scene in scenes if not len(scene.class_ids))]
        is_seen = any(entry.startswith(f"{dataset.root.name}: ") for entry in trained_on)
        (splits.seen if is_seen else splits.unseen).extend(held)
    return splits


def _load_val(location: Path, train: Sequence[Scene], detector: Card) -> list[Scene]:
    """Less any image that `train` has too, as many datasets name one folder for both."""
    try:
        dataset = read_dataset(location, ONLY_VAL)
    except InputError:
        return []
    images = dataset.images[:: 1 + (len(dataset.images) - 1) // MAX_VAL_IMAGES]
    scenes = load_scenes(replace(dataset, images=images), detector.classes, detector.input_wh)
    in_train = {checksum([scene.image_bgr]) for scene in train}
    return [s for s in scenes if len(s.class_ids) and checksum([s.image_bgr]) not in in_train]
