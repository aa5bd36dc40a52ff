"""In-air pictures put under water, and written as a dataset."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.common.output_folder import OutputFolder
from uw_perception.datasets.rgbd import RgbdSet
from uw_perception.datasets.writing import DatasetWriter
from uw_perception.detect.detections import Detections
from uw_perception.enhance.classical.levels import to_pixels, to_unit
from uw_perception.frames.encodings import encode
from uw_perception.frames.images import read_image_bgr
from uw_perception.water.formation import JERLOV_TYPES, under_jerlov_water

DATASET_NAMES, PAIRS_NAMES = ("images", "labels", "data.yaml"), ("train",)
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


def unlisted_files(out: Path, in_air: RgbdSet) -> Iterator[Path]:
    """What version 0.1.0, which kept no manifest, wrote to `out`."""
    description = out / "data.yaml"
    if description.is_file() and description.read_bytes().startswith(f"# {CREDIT[:32]}".encode()):
        yield description
        for image in out.glob("images/*/**/*.jpg"):
            label = (out / "labels" / image.relative_to(out / "images")).with_suffix(".txt")
            yield from (image, label) if label.is_file() else ()
    # Pairs bear no mark, but their references are the input's own pictures.
    if (out / "train").is_dir():
        for name, air_bgr, _, _ in in_air.read():
            pair = [out / "train" / side / f"{name}.png" for side in ("raw", "reference")]
            if all(map(Path.is_file, pair)) and np.array_equal(read_image_bgr(pair[1]), air_bgr):
                yield from pair


def write_synthetic(splits: Mapping[str, RgbdSet], render: Render, out: OutputFolder) -> None:
    """A labelled set becomes a YOLO dataset, and any other becomes pairs."""
    first = next(iter(splits.values()))
    if not first.classes:
        for name, air_bgr, range_m, _ in first.read():
            for side, image_bgr in (("raw", render(air_bgr, range_m)), ("reference", air_bgr)):
                out.write(f"train/{side}/{name}.png", encode(image_bgr, ".png").tobytes())
        return
    credit = CREDIT.format(ascii(first.root.name))
    spelling = {name.casefold(): name for name in first.classes}
    with closing(DatasetWriter(out, ".", "yolo", first.classes, credit, list(splits))) as writer:
        for split, dataset in splits.items():
            for name, air_bgr, range_m, item in dataset.read():
                assert item
                labels = [spelling[box.label.casefold()] for box in item.boxes]
                boxes = Detections(
                    item.boxes_xyxy(air_bgr.shape[1::-1]), np.ones(len(labels)), labels
                )
                writer.write(f"{split}/{name}", render(air_bgr, range_m), boxes)
