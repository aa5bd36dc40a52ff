"""The dives, image folders and datasets that the user named."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from uw_perception.datasets import yolo
from uw_perception.datasets.labels import Labels
from uw_perception.datasets.reading import is_dataset, read_dataset
from uw_perception.errors import InputError, UwError
from uw_perception.frames.bags.bag import bag_files
from uw_perception.frames.bags.message_types import DETECTIONS_TYPE
from uw_perception.frames.folders import find_footage
from uw_perception.frames.images import natural_order
from uw_perception.frames.locations import redact
from uw_perception.frames.sources import Source, open_images, open_source
from uw_perception.frames.sources.bag import is_our_output

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """The inputs, and what to score them with."""

    inputs: Sequence[str]
    topic: str | None = None
    labels: str | None = None  # a path, or a topic of the bags
    reference: Path | None = None
    renames: Mapping[str, str] = field(default_factory=dict)


class OpenInput(NamedTuple):
    """An input that can be read."""

    name: str
    path: Path
    source: Source
    images: Sequence[Path] = ()  # if only these, of all that the folder holds
    labels: Labels | None = None  # a dataset's own

    def detection_topics(self) -> list[str]:
        return self.source.bag.topics_of(DETECTIONS_TYPE) if self.source.bag else []


def open_inputs(request: Request) -> tuple[list[OpenInput], dict[str, str]]:
    """Those that open, and the error of each of the others."""
    inputs, failed = [], {}
    expanded = {name: images for given in request.inputs for name, images in _expand(given).items()}
    for name, images in expanded.items():
        try:
            inputs.append(_open(name, images, request))
        except (UwError, OSError) as error:
            failed[redact(name)] = str(error)
    if not inputs:
        raise InputError(" ".join(failed.values()))
    return inputs, failed


def _expand(given: str) -> dict[str, Sequence[Path]]:
    """A folder of dives stands for each video and bag in it, and for its images."""
    path = Path(given).expanduser()
    if not path.is_dir() or yolo.find_description(path):
        return {given: ()}
    footage, by_folder = find_footage(path), defaultdict(list)
    for file in footage.bag_files:
        by_folder[file.parent].append(file)
    dives = list(footage.videos)
    for folder, files in by_folder.items():
        # The parts of one split bag differ only in a closing number.
        is_one = len({re.sub(r"_\d+\..*", "", file.name) for file in files}) == 1
        dives += [folder] if is_one else files
    names = (given if dive == path else str(dive) for dive in sorted(dives, key=natural_order))
    images = [image.absolute() for image in footage.images]
    found: dict[str, Sequence[Path]] = dict.fromkeys(names, ())
    if dives and images and path not in dives:
        found[given] = images
    return found or {given: ()}


def _brings_labels(path: Path, request: Request) -> bool:
    """Files of labels beside images do not count when only the pictures are compared."""
    if yolo.find_description(path):
        return True
    return not request.reference and path.is_dir() and not bag_files(path) and is_dataset(path)


def _open(name: str, images: Sequence[Path], request: Request) -> OpenInput:
    path = Path(name).expanduser().absolute()
    if images:
        return OpenInput(name, path, open_images(path, images), images)
    if request.labels or not _brings_labels(path, request):
        source = open_source(name, request.topic if bag_files(path) else None)
        if source.topic and is_our_output(source.topic):
            log.warning("%s: 'raw' is %s, which the node had already enhanced.", name, source.topic)
        return OpenInput(name, path, source)
    dataset = read_dataset(path, "val")
    images = [path for path, _ in dataset.images]
    folder = Path(os.path.commonpath([path.parent for path in images]))
    source = open_images(folder, images)
    by_name = {f.name: item for f, (_, item) in zip(source.frames(), dataset.images, strict=True)}
    labels = Labels((*dataset.classes, *dataset.absent), by_name)
    return OpenInput(name, folder, source, images, labels)
