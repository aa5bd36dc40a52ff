"""The YOLO layout: `data.yaml`, `images/` and `labels/`."""

import logging
from collections.abc import Sequence
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from uw_perception.datasets.labels import Annotation, Box, Labels, annotate, read_text
from uw_perception.errors import InputError
from uw_perception.frames.images import list_images

log = logging.getLogger(__name__)
# Labelling tools let a box overhang the image a little; pixel coordinates are far beyond this.
MAX_FRACTION = 1.5
DESCRIPTION_NAMES = ("data.yaml", "data.yml", "dataset.yaml")
CLASS_LIST_NAMES = ("classes.txt", "obj.names")
# Text files that exporters put beside the labels.
NOT_LABELS = ("classes.", "readme.", "license.", "train.", "val.", "valid.", "test.")


def find_description(location: Path) -> Path | None:
    if location.suffix.lower() in (".yaml", ".yml"):
        return location
    return next((location / n for n in DESCRIPTION_NAMES if (location / n).is_file()), None)


def read_classes(description_path: Path) -> tuple[str, ...]:
    return _class_names(_read_description(description_path)["names"], description_path)


def read_absent(description_path: Path) -> tuple[str, ...]:
    """The classes that appear in no image, as a list or as text with commas."""
    names = _read_description(description_path).get("absent") or []
    names = names.split(",") if isinstance(names, str) else names
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"'absent' in {description_path} must be a list of class names, or 'all'.")
    return tuple(filter(None, map(str.strip, names)))


def classes_near(folder: Path, fallback: Sequence[str]) -> tuple[str, ...]:
    """The names for a folder of labels, from it or from the dataset above it."""
    for place in (folder, *list(folder.resolve().parents)[:2]):
        if description := find_description(place):
            return read_classes(description)
        for name in CLASS_LIST_NAMES:
            if (place / name).is_file():
                if classes := _filled_lines(place / name):
                    return classes
                raise InputError(f"{place / name} is empty; it must list a class on each line.")
    if not fallback:
        raise InputError(f"The YOLO labels in {folder} need a data.yaml that names the classes.")
    log.warning(
        "%s has no data.yaml or classes.txt, so its class numbers are read as the detector's: %s.",
        folder, ", ".join(fallback),
    )  # fmt: skip
    return tuple(fallback)


def read_yolo_labels(root: Path, files: Sequence[Path], classes: tuple[str, ...]) -> Labels:
    by_name = {
        path.relative_to(root).with_suffix("").as_posix(): _read_annotation(path, classes)
        for path in files
        if not path.name.lower().startswith(NOT_LABELS)
    }
    return Labels(classes, by_name)


def read_split(description_path: Path, split: str) -> list[tuple[Path, Annotation]]:
    """By the layout's convention, an image with no label file has no objects."""
    description = _read_description(description_path)
    classes = _class_names(description["names"], description_path)
    root, entries = description_path.resolve().parent, description.get(split)
    if not entries:
        raise InputError(f"{description_path} has no '{split}' entry.")

    @cache
    def folded(folder: Path) -> dict[str, Path]:
        return {path.name.casefold(): path for path in folder.glob("*")}

    def saved_as(path: Path) -> Path:
        """Windows and macOS let a label's letter case differ from its image's."""
        return path if path.exists() else folded(path.parent).get(path.name.casefold(), path)

    return [
        (path, _read_annotation(saved_as(_label_path(path)), classes))
        for entry in (entries if isinstance(entries, list) else [entries])
        for path in _list_split(root, str(description.get("path") or ""), str(entry))
    ]


def _filled_lines(path: Path) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, read_text(path).splitlines())))


def _read_description(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"{path} does not exist; a YOLO dataset needs its data.yaml.")
    try:
        # The base loader keeps every value as text, so a class called "no" is not False.
        description = yaml.load(read_text(path), yaml.BaseLoader)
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
    return [_locate(root, base, line) for line in _filled_lines(location)]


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


def _read_annotation(path: Path, classes: Sequence[str]) -> Annotation:
    boxes = []
    for number, line in enumerate(read_text(path).splitlines() if path.is_file() else [], 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        class_id, *corners = _parse_row(line, f"{path}, line {number}")
        if class_id in range(len(classes)):
            boxes.append(Box(classes[int(class_id)], tuple(corners)))
        else:
            log.warning("%s, line %d: skipped, as class %g has no name.", path, number, class_id)
    return annotate(str(path), boxes, (1, 1))


def _fields(line: str) -> list[str]:
    """Between spaces or semicolons a comma is a decimal mark; with neither, it separates."""
    fields = line.replace(";", " ").split()
    if len(fields) == 1:
        return fields[0].rstrip(",").split(",")
    return [field.rstrip(",").replace(",", ".") for field in fields]


def _parse_row(line: str, place: str) -> tuple[float, ...]:
    """A box or a segmentation polygon, as class id and clipped corners."""
    expected = f"{place}: expected 'class cx cy w h' as fractions of the image, not {line[:80]!r}."
    try:
        class_id, *values = map(float, _fields(line))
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
