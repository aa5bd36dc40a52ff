"""In-air pictures, with the depth and the labels that they have."""

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.datasets.depth import guess_range_m, read_range_m
from uw_perception.datasets.labels import Annotation
from uw_perception.datasets.names import list_pictures, match_names
from uw_perception.datasets.pairs import refuse_if_any
from uw_perception.datasets.reading import is_dataset, read_dataset
from uw_perception.errors import FrameError, InputError
from uw_perception.frames.images import list_images, read_image_bgr

log = logging.getLogger(__name__)
DEPTH_FOLDERS = ("depth", "disparity")


class Rgbd(NamedTuple):
    name: str  # a relative path, without the file type
    image_bgr: Pixels
    range_m: Floats
    annotation: Annotation | None


@dataclass(frozen=True)
class RgbdSet:
    root: Path
    classes: tuple[str, ...]  # none if it has no labels
    images: tuple[tuple[Path, Annotation | None], ...]
    depth_folder: Path | None
    depth_unit: str | None

    def read(self) -> Iterator[Rgbd]:
        """Every unusable file is named, in one error."""
        depths, folder, faults = {}, self.depth_folder, []
        if folder:
            names = [path.relative_to(folder).as_posix() for path in list_images(folder)]
            depths = match_names(names, (str(path) for path, _ in self.images))
        base = Path(os.path.commonpath([path.parent for path, _ in self.images]))
        for path, item in tqdm(self.images, f"Reading {self.root.name}", leave=False, disable=None):
            try:
                image_bgr = read_image_bgr(path)
                if not folder:
                    range_m = guess_range_m(image_bgr)
                elif name := depths.get(str(path)):
                    how = (self.depth_unit, folder.name.lower() == "disparity")
                    range_m = read_range_m(folder / name, image_bgr.shape[1::-1], *how)
                else:
                    raise InputError(f"{path} has no map of the same name in {folder}")
            except (InputError, FrameError) as error:
                faults.append(str(error))
            if not faults:
                name = path.relative_to(base).with_suffix("").as_posix()
                yield Rgbd(name, image_bgr, range_m, item)
        refuse_if_any(faults, f"Some of {self.root} cannot be used")


def open_rgbd(location: Path, split: str, depth_unit: str | None = None) -> RgbdSet:
    """A labelled dataset or a folder of pictures. Maps go in its `depth` or `disparity` folder."""
    if not location.exists():
        raise InputError(f"{location} does not exist.")
    root, classes = location.resolve(), tuple[str, ...]()
    images: tuple[tuple[Path, Annotation | None], ...]
    if location.is_file() or is_dataset(location):
        dataset = read_dataset(location, split)
        root, classes, images = dataset.root, dataset.classes, dataset.images
    else:
        images = tuple((path, None) for path in list_pictures(root))
    maps = [path for path in sorted(root.iterdir()) if path.name.lower() in DEPTH_FOLDERS]
    if not images:
        raise InputError(f"{location} has no images.")
    if not maps:
        log.info("%s has no 'depth' or 'disparity' folder, so its depth is estimated.", root)
    return RgbdSet(root, classes, images, maps[0] if maps else None, depth_unit)
