"""Datasets in the YOLO layout: `data.yaml`, `images/` and `labels/`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import yaml

from uw_perception.arrays import Floats, Ints
from uw_perception.errors import InputError
from uw_perception.frames.images import list_images

log = logging.getLogger(__name__)
# Labelling tools let a box overhang the image a little; pixel coordinates are far beyond this.
MAX_FRACTION = 1.5


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    boxes_xyxy_unit: Floats  # N×4, as fractions of the width and height
    class_ids: Ints


@dataclass(frozen=True)
class YoloDataset:
    root: Path
    classes: tuple[str, ...]
    images: tuple[LabelledImage, ...]


def read_yolo(location: Path, split: str) -> YoloDataset:
    """Read one split, given a `data.yaml` or the folder that holds it."""
    description_path = location / "data.yaml" if location.is_dir() else location
    description = _read_description(description_path)
    root = description_path.resolve().parent
    classes = _class_names(description["names"], description_path)
    entries = description.get(split)
    if not entries:
        raise InputError(f"{description_path} has no '{split}' entry.")
    paths = [
        path
        for entry in (entries if isinstance(entries, list) else [entries])
        for path in _list_split(root, str(description.get("path") or ""), str(entry))
    ]
    images = tuple(_read_labels(path, len(classes)) for path in paths)
    if not any(len(image.class_ids) for image in images):
        raise InputError(
            f"The {len(images)} '{split}' images of {root} have no labels: each "
            "images/NAME.jpg needs a labels/NAME.txt with rows of 'class cx cy w h'."
        )
    return YoloDataset(root, classes, images)


def merge_classes(class_lists: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """All names in order of first appearance; letter case does not make a new class."""
    names: dict[str, str] = {}
    for classes in class_lists:
        for name in classes:
            names.setdefault(name.casefold(), name)
    return tuple(names.values())


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from error


def _read_description(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path} does not exist; a YOLO dataset needs its data.yaml.")
    try:
        # The base loader keeps every value as text, so a class called "no" is not False.
        description = yaml.load(_read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if isinstance(description, dict):
        description = {key.lower(): value for key, value in description.items()}
        if description.get("names"):
            return description
    raise InputError(f"{path} has no 'names' entry that lists the classes.")


def _class_names(names: Any, path: Path) -> tuple[str, ...]:
    if isinstance(names, dict):
        names = [names.get(str(i)) for i in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) and name for name in names):
        raise InputError(f"'names' in {path} must be a list, or a map from 0, 1, 2... to names.")
    return tuple(name.strip() for name in names)


def _list_split(root: Path, base: str, entry: str) -> list[Path]:
    location = _locate(root, base, entry)
    if location.is_dir():
        return list_images(location)
    lines = filter(None, map(str.strip, _read_text(location).splitlines()))
    return [_locate(root, base, line) for line in lines]


def _locate(root: Path, base: str, entry: str) -> Path:
    """Find a path, perhaps written on another machine, by its longest tail that exists."""
    written = root / base / entry
    parts = [p for p in PureWindowsPath(base, entry).parts if p != ".." and "\\" not in p]
    tails = [root.joinpath(*parts[i:]) for i in range(len(parts))]
    # A bare "images" may hold every split, so it stands in only for an entry that was that bare.
    if len(PureWindowsPath(entry).parts) > 1 and tails[-1].name.lower() == "images":
        tails.pop()
    for candidate in [written, *tails]:
        if candidate.exists():
            return candidate
    raise InputError(
        f"'{entry}' in the dataset at {root} was not found, there or beside data.yaml."
    )


def _label_path(image_path: Path) -> Path:
    """Under the last `images` folder's twin `labels`, or else beside the image."""
    parts = list(image_path.with_suffix(".txt").parts)
    for i in reversed(range(len(parts) - 1)):
        if parts[i].lower() == "images":
            for twin in ("labels", "Labels"):
                if Path(*parts[:i], twin).is_dir():
                    return Path(*parts[:i], twin, *parts[i + 1 :])
    return Path(*parts)


def _read_labels(image_path: Path, class_count: int) -> LabelledImage:
    path = _label_path(image_path)
    # By the layout's convention, an image with no label file has no objects.
    lines = _read_text(path).splitlines() if path.is_file() else []
    rows = []
    for number, line in enumerate(lines, 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        class_id, x1, y1, x2, y2 = _parse_row(line, f"{path}, line {number}")
        if class_id not in range(class_count):
            log.warning("%s, line %d: skipped, as class %g has no name.", path, number, class_id)
        elif x2 <= x1 or y2 <= y1:
            log.warning("%s, line %d: skipped, as the box has no area.", path, number)
        else:
            rows.append((class_id, x1, y1, x2, y2))
    table = np.array(rows, np.float32).reshape(-1, 5)
    return LabelledImage(image_path, table[:, 1:], table[:, 0].astype(np.int64))


def _parse_row(line: str, place: str) -> tuple[float, ...]:
    """A box or a segmentation polygon, as class id and clipped corners."""
    expected = f"{place}: expected 'class cx cy w h' as fractions of the image, not {line[:80]!r}."
    try:
        class_id, *values = map(float, line.split())
    except ValueError as error:
        raise InputError(expected) from error
    if len(values) < 4 or len(values) % 2 or not all(abs(v) <= MAX_FRACTION for v in values):
        raise InputError(expected)
    if len(values) == 4:
        x, y, width, height = values
        corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    else:
        corners = (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
    return (class_id, *(min(max(corner, 0.0), 1.0) for corner in corners))
