"""Labelled images, decoded at the detector's scale and kept for the whole run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from uw_perception.common.arrays import Flags, Floats, Ints, Pixels
from uw_perception.datasets.labels import Annotation
from uw_perception.datasets.reading import Dataset
from uw_perception.detect.letterbox import scale_to
from uw_perception.errors import InputError
from uw_perception.frames.images import list_images, read_image_bgr
from uw_perception.frames.sampling import sample_footage
from uw_perception.training.image_store import keep_image
from uw_perception.training.job import checksum

MAX_BACKGROUND_FRAMES = 500


@dataclass(frozen=True)
class Scene:
    """One training image and its bounding boxes."""

    image_bgr: Pixels
    boxes_xyxy: Floats
    class_ids: Ints  # into the detector's classes, from 0
    unlabelled: Flags  # for each of the detector's classes: it may be here without a box
    ignored_xyxy: Floats = field(default_factory=lambda: np.zeros((0, 4), np.float32))

    @classmethod
    def background(cls, image_bgr: Pixels, class_count: int) -> "Scene":
        return cls(image_bgr, np.zeros((0, 4)), np.zeros(0, np.int64), np.zeros(class_count, bool))


# For each of the detector's classes, in lower case: its id, and whether a dataset's labels for it
# are complete.
ClassTable = Mapping[str, tuple[int, bool]]


def class_table(
    labelled: Sequence[str], classes: Sequence[str], absent: Sequence[str] = ()
) -> ClassTable:
    complete = {name.casefold() for name in (*labelled, *absent)}
    if "all" in map(str.casefold, absent):
        complete = set(map(str.casefold, classes))
    return {name.casefold(): (i, name.casefold() in complete) for i, name in enumerate(classes)}


def require_known(root: Path, labelled: Sequence[str], classes: Sequence[str]) -> None:
    """For a detector that is not being trained, and so cannot learn another class."""
    known = set(map(str.casefold, classes))
    if strangers := [name for name in labelled if name.casefold() not in known]:
        raise InputError(
            f"{root} has classes that the detector lacks: {', '.join(strangers)}. "
            f"The detector knows: {', '.join(classes)}."
        )


def to_scene(
    scaled_bgr: Pixels, stored_wh: Sequence[int], item: Annotation | None, table: ClassTable
) -> Scene:
    """Objects of a class that is not in `table` become background."""
    item = item or Annotation("", ())
    boxes_xyxy = item.boxes_xyxy(stored_wh) * np.tile(
        np.divide(scaled_bgr.shape[1::-1], stored_wh), 2
    )
    class_ids = np.array([table.get(b.label.casefold(), (-1,))[0] for b in item.boxes], np.int64)
    optional = np.array([box.optional for box in item.boxes], bool)
    wanted, ignored = (class_ids >= 0) & ~optional, (class_ids >= 0) & optional
    unlabelled = np.array([not complete for _, complete in table.values()], bool)
    return Scene(scaled_bgr, boxes_xyxy[wanted], class_ids[wanted], unlabelled, boxes_xyxy[ignored])


def load_scenes(dataset: Dataset, classes: Sequence[str], input_wh: Sequence[int]) -> list[Scene]:
    table, scenes = class_table(dataset.classes, classes, dataset.absent), []
    for path, item in tqdm(
        dataset.images, f"Reading {dataset.root.name}", leave=False, disable=None
    ):
        image_bgr = read_image_bgr(path)
        scaled_bgr = keep_image(scale_to(input_wh, image_bgr))
        scenes.append(to_scene(scaled_bgr, image_bgr.shape[1::-1], item, table))
    return scenes


def load_background(location: Path, class_count: int, input_wh: Sequence[int]) -> list[Scene]:
    """A folder of images, a video or a bag in which there is nothing to detect."""
    scale = partial(scale_to, input_wh)
    images_bgr = (
        (scale(read_image_bgr(path)) for path in paths)
        if location.is_dir() and (paths := list_images(location))
        else sample_footage(str(location), None, MAX_BACKGROUND_FRAMES, scale)
    )
    return [Scene.background(keep_image(image_bgr), class_count) for image_bgr in images_bgr]


def checksums(scenes: Sequence[Scene]) -> dict[str, int]:
    """For a job's settings."""
    labels = (
        part for s in scenes for part in (s.boxes_xyxy, s.class_ids, s.unlabelled, s.ignored_xyxy)
    )
    return {"images": checksum(scene.image_bgr for scene in scenes), "labels": checksum(labels)}
