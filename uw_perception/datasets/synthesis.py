"""In-air pictures put under water, and written as a dataset."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.common.files import write_atomically
from uw_perception.datasets.rgbd import RgbdSet
from uw_perception.datasets.writing import DatasetWriter
from uw_perception.detect.detections import Detections
from uw_perception.enhance.classical.levels import to_pixels, to_unit
from uw_perception.frames.encodings import encode
from uw_perception.water.formation import JERLOV_TYPES, under_jerlov_water

OUTPUT_NAMES = ("images", "labels", "data.yaml", "train", "val")
CREDIT = "Synthetic water by uw_perception, over the pictures and labels of {}."

Render = Callable[[Pixels, Floats], Pixels]


def jerlov_renderer(types: Sequence[str], seed: int) -> Render:
    rng = np.random.default_rng(seed)

    def render(air_bgr: Pixels, range_m: Floats) -> Pixels:
        survival_bgr = np.array(JERLOV_TYPES[rng.choice(types)], np.float32)
        # A plane at a time, as NumPy broadcasts slowly over three channels.
        planes = (
            to_pixels(under_jerlov_water(to_unit(plane), range_m, survival))
            for plane, survival in zip(cv2.split(air_bgr), survival_bgr, strict=True)
        )
        return np.asarray(cv2.merge(list(planes)))

    return render


def write_synthetic(splits: Mapping[str, RgbdSet], render: Render, out: Path) -> None:
    """A labelled set becomes a YOLO dataset, and any other becomes pairs."""
    first = next(iter(splits.values()))
    if not first.classes:
        for name, air_bgr, range_m, _ in first.read():
            for side, image_bgr in (("raw", render(air_bgr, range_m)), ("reference", air_bgr)):
                path = out / "train" / side / f"{name}.png"
                write_atomically(path, encode(image_bgr, ".png").tobytes())
        return
    credit = CREDIT.format(ascii(first.root.name))
    spelling = {name.casefold(): name for name in first.classes}
    with closing(DatasetWriter(out, "yolo", first.classes, credit, list(splits))) as writer:
        for split, dataset in splits.items():
            for name, air_bgr, range_m, item in dataset.read():
                assert item
                labels = [spelling[box.label.casefold()] for box in item.boxes]
                boxes = Detections(
                    item.boxes_xyxy(air_bgr.shape[1::-1]), np.ones(len(labels)), labels
                )
                writer.write(f"{split}/{name}", render(air_bgr, range_m), boxes)
