"""One YOLO label file: boxes, polygons, turned boxes or key points."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from uw_perception.datasets.labels import Annotation, Box, annotate, bounds_xyxy, read_text
from uw_perception.errors import InputError

log = logging.getLogger(__name__)
# Labelling tools let a box overhang the image a little; pixel coordinates are far beyond this.
MAX_FRACTION = 1.5


class Legend(NamedTuple):
    """What the numbers in a row mean."""

    classes: tuple[str, ...]
    has_key_points: bool = False


def read_label_file(path: Path, legend: Legend) -> Annotation:
    boxes = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip(" \t,;") or line.lstrip().startswith("#"):
            continue
        class_id, *corners = _parse_row(line, legend.has_key_points, f"{path}, line {number}")
        if class_id in range(len(legend.classes)):
            boxes.append(Box(legend.classes[int(class_id)], tuple(corners)))
        else:
            log.warning("%s, line %d: skipped, as class %g has no name.", path, number, class_id)
    # A repeated row is one object, as it is to ultralytics.
    return annotate(str(path), dict.fromkeys(boxes), (1, 1))


def _fields(line: str) -> list[str]:
    """Between spaces or semicolons a comma is a decimal mark; with neither, it separates."""
    fields = line.replace(";", " ").split()
    if len(fields) == 1:
        return fields[0].rstrip(",").split(",")
    return [field.rstrip(",").replace(",", ".") for field in fields]


def _starts_with_box(values: Sequence[float]) -> bool:
    """Alone, or before a score, a track's id, or key points as x, y and visibility."""
    if len(values) == 5:
        return 0 <= values[4] <= 1 or values[4].is_integer()
    flags = set(values[6::3])
    has_flags = len(values) % 3 == 1 and flags <= {0, 1, 2} and (2 in flags or len(values) % 2 == 1)
    return len(values) == 4 or has_flags


def _parse_row(line: str, has_key_points: bool, place: str) -> tuple[float, ...]:
    """The class id, and the corners clipped to the image."""
    expected = f"{place}: expected 'class cx cy w h' as fractions of the image, not {line[:80]!r}."
    try:
        class_id, *values = map(float, _fields(line))
    except ValueError as error:
        raise InputError(expected) from error
    values = values[:4] if has_key_points or _starts_with_box(values) else values
    if len(values) < 4 or len(values) % 2 or not all(abs(v) <= MAX_FRACTION for v in values):
        raise InputError(expected)
    if len(values) == 4:
        x, y, width, height = values
        values = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    else:
        values = list(bounds_xyxy(values))
    return (class_id, *(min(max(corner, 0.0), 1.0) for corner in values))
