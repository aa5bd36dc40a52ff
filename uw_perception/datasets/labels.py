"""Labels as every format is read into, and what the readers share."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.errors import InputError

log = logging.getLogger(__name__)


class Box(NamedTuple):
    label: str
    corners_xyxy: tuple[float, ...]
    # A crowd in COCO, or a difficult object in VOC: finding it and missing it are both fine.
    optional: bool = False


@dataclass(frozen=True)
class Annotation:
    """One image's boxes."""

    origin: str  # for messages
    boxes: tuple[Box, ...]
    # The size of image that the corners were measured on; None for the image's own.
    measured_wh: tuple[float, float] | None = None

    def boxes_xyxy(self, size_wh: Sequence[int]) -> Floats:
        """In the pixels of an image of this size, which may be a resized copy."""
        width, height = self.measured_wh or size_wh
        if (width - height) * (size_wh[0] - size_wh[1]) < 0:
            raise InputError(
                f"{self.origin} was drawn on a {width:g}×{height:g} image, but the image is "
                f"{size_wh[0]}×{size_wh[1]} once upright; one of them is turned."
            )
        corners = np.reshape([box.corners_xyxy for box in self.boxes], (-1, 4))
        scaled: Floats = corners * np.tile([size_wh[0] / width, size_wh[1] / height], 2)
        return scaled.clip(0, np.tile(size_wh, 2)).astype(np.float32)


@dataclass(frozen=True)
class Labels:
    # A class that is not listed was not labelled, so its absence from an image means nothing.
    classes: tuple[str, ...]
    by_name: Mapping[str, Annotation]  # by the image's relative path, without its suffix

    def renamed(self, names: Mapping[str, str]) -> "Labels":
        """`names` maps old names, in lower case, to new ones."""

        def new(name: str) -> str:
            return names.get(name.casefold(), name)

        by_name = {
            key: replace(item, boxes=tuple(b._replace(label=new(b.label)) for b in item.boxes))
            for key, item in self.by_name.items()
        }
        return Labels(merge_classes([map(new, self.classes)]), by_name)


def merge_classes(class_lists: Iterable[Iterable[str]]) -> tuple[str, ...]:
    """All names in order of first appearance; letter case does not make a new class."""
    names: dict[str, str] = {}
    for classes in class_lists:
        for name in classes:
            names.setdefault(name.casefold(), name)
    return tuple(names.values())


def classes_in(annotations: Iterable[Annotation]) -> tuple[str, ...]:
    return merge_classes((box.label for box in item.boxes) for item in annotations)


def annotate(
    origin: str, boxes: Iterable[Box], measured_wh: tuple[float, float] | None = None
) -> Annotation:
    """Drops and reports boxes with no area. Tools that do not know the size write zeros."""
    kept = []
    for box in boxes:
        x1, y1, x2, y2 = box.corners_xyxy
        if x2 > x1 and y2 > y1 and math.isfinite(x1 + y1 + x2 + y2):
            kept.append(box)
        else:
            log.warning("%s: skipped a box of '%s', as it has no area.", origin, box.label)
    has_size = measured_wh and all(0 < side < math.inf for side in measured_wh)
    return Annotation(origin, tuple(kept), measured_wh if has_size else None)


def bounds_xyxy(points_xy: Sequence[float]) -> tuple[float, ...]:
    """The box around x1, y1, x2, y2, ...; it has no area if there are none."""
    xs, ys = points_xy[::2] or [0], points_xy[1::2] or [0]
    return (min(xs), min(ys), max(xs), max(ys))


def rotated_xyxy(
    corners_xyxy: Sequence[float], degrees: float, *, ellipse: bool = False
) -> tuple[float, ...]:
    """The upright box around one that is turned about its centre, or around its ellipse."""
    x1, y1, x2, y2 = corners_xyxy
    if not degrees:
        return (x1, y1, x2, y2)
    cos, sin = (abs(f(math.radians(degrees))) / 2 for f in (math.cos, math.sin))
    width, height = x2 - x1, y2 - y1
    reaches = ((width * cos, height * sin), (width * sin, height * cos))
    dx, dy = (math.hypot(*pair) if ellipse else sum(pair) for pair in reaches)
    x, y = (x1 + x2) / 2, (y1 + y2) / 2
    return (x - dx, y - dy, x + dx, y + dy)


def read_xml(path: Path) -> ElementTree.Element:
    """With its tags in lower case."""
    document = ElementTree.fromstring(path.read_bytes().strip())
    for element in document.iter():
        element.tag = element.tag.lower()
    return document


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from error
