"""The YOLO layout: `data.yaml`, `images/` and `labels/`."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from uw_perception.datasets.labels import Annotation, Labels, read_text
from uw_perception.datasets.names import list_pictures, name_of
from uw_perception.datasets.splits import choose_splits, role_of
from uw_perception.datasets.yolo_labels import Legend, read_label_file
from uw_perception.errors import InputError
from uw_perception.frames.images import IMAGE_SUFFIXES

log = logging.getLogger(__name__)
DESCRIPTION_NAMES = ("data.yaml", "data.yml", "dataset.yaml")
YAML_SUFFIXES = (".yaml", ".yml")
CLASS_LIST_NAMES = ("classes.txt", "obj.names")
# Text files that exporters put beside the labels.
NOT_LABELS = ("classes.txt", "labelmap.txt", "readme.", "license.")
NOT_SPLITS = ("path", "names", "nc", "absent", "download", "kpt_shape", "flip_idx", "channels")
MAX_CLASSES = 10_000


def find_description(location: Path) -> Path | None:
    """`data.yaml`, or the one YAML file of any name that lists classes."""
    if location.suffix.lower() in YAML_SUFFIXES:
        return location
    if usual := next((location / n for n in DESCRIPTION_NAMES if (location / n).is_file()), None):
        return usual
    found = [
        path
        for path in sorted(location.glob("[!.]*"))
        if path.suffix.lower() in YAML_SUFFIXES
        and re.search(rb"(?im)^(\xef\xbb\xbf)?(names|nc) *:", path.read_bytes())
    ]
    if len(found) > 1:
        raise InputError(f"{location} describes several datasets; give one, such as {found[0]}.")
    return found[0] if found else None


def read_legend(description_path: Path) -> Legend:
    description = _read_description(description_path)
    classes = _class_names(description["names"], description_path)
    return Legend(classes, bool(description.get("kpt_shape")))


def read_absent(description_path: Path) -> tuple[str, ...]:
    """The classes that appear in no image, as a list or as text with commas."""
    names = _read_description(description_path).get("absent") or []
    names = names.split(",") if isinstance(names, str) else names
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise InputError(f"'absent' in {description_path} must be a list of class names, or 'all'.")
    return tuple(filter(None, map(str.strip, names)))


def legend_near(folder: Path, fallback: Sequence[str]) -> Legend:
    """The names for a folder of labels, from it or from the dataset above it."""
    for place in (folder, *list(folder.resolve().parents)[:2]):
        if description := find_description(place):
            return read_legend(description)
        for name in CLASS_LIST_NAMES:
            if (place / name).is_file():
                if classes := filled_lines(place / name):
                    return Legend(classes)
                raise InputError(f"{place / name} is empty; it must list a class on each line.")
    if not fallback:
        raise InputError(f"The YOLO labels in {folder} need a data.yaml that names the classes.")
    log.warning(
        "%s has no data.yaml or classes.txt, so its class numbers are read as the detector's: %s.",
        folder, ", ".join(fallback),
    )  # fmt: skip
    return Legend(tuple(fallback))


def is_image_list(path: Path) -> bool:
    """Such as CVAT's `Validation.txt`."""
    return any(Path(line).suffix.lower() in IMAGE_SUFFIXES for line in filled_lines(path)[:1])


def _is_label_file(path: Path) -> bool:
    return not (path.name.lower().startswith(NOT_LABELS) or is_image_list(path))


def read_yolo_labels(root: Path, files: Sequence[Path], legend: Legend) -> Labels:
    names = {path: path.relative_to(root).with_suffix("").as_posix() for path in files}
    # Where there are `labels` folders, any other text is notes.
    inside = [path for path in files if "labels" in names[path].lower().split("/")[:-1]]
    chosen = filter(_is_label_file, inside or files)
    return Labels(legend.classes, {names[path]: read_label_file(path, legend) for path in chosen})


def read_split(description_path: Path, split: str) -> list[tuple[Path, Annotation]]:
    """By the layout's convention, an image with no label file has no objects."""
    description, legend = _read_description(description_path), read_legend(description_path)
    root, base = description_path.resolve().parent, str(description.get("path") or "")
    splits = dict(_list_splits(description, root, base))
    if not (chosen := choose_splits(splits, split, description_path)):
        raise InputError(f"{description_path} has no '{split}' entry that leads to images.")
    entries = (entry for name in chosen for entry in splits[name])
    images = list(dict.fromkeys(p for entry in entries for p in _list_entry(root, base, entry)))
    files = _find_label_files(images, root)
    return [
        (path, read_label_file(files[path], legend) if path in files else Annotation(str(path), ()))
        for path in images
    ]


def filled_lines(path: Path) -> tuple[str, ...]:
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
        description = {k.lower(): v for k, v in description.items() if v not in ("null", "~")}
        count = str(description.get("nc"))
        if not description.get("names") and count.isdecimal() and int(count) <= MAX_CLASSES:
            description["names"] = [f"class_{index}" for index in range(int(count))]
        if description.get("names"):
            return description
    raise InputError(f"{path} has no 'names' entry that lists the classes.")


def _class_names(names: Any, path: Path) -> tuple[str, ...]:
    if isinstance(names, dict):
        names = [names.get(str(i)) for i in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) and name for name in names):
        raise InputError(f"'names' in {path} must be a list, or a map from 0, 1, 2... to names.")
    return tuple(name.strip() for name in names)


def _list_splits(
    description: dict[str, Any], root: Path, base: str
) -> Iterator[tuple[str, list[str]]]:
    """A key of any other name is a split too, if it leads to files."""
    for key, value in description.items():
        entries = [str(entry) for entry in (value if isinstance(value, list) else [value])]
        if value and key not in NOT_SPLITS:
            with suppress(InputError, OSError):
                if role_of(key) or _list_entry(root, base, entries[0]):
                    yield key, entries


def _list_entry(root: Path, base: str, entry: str) -> list[Path]:
    """A folder, an image, or a text file that lists images."""
    location = _locate(root, base, entry)
    if location.is_dir():
        return list_pictures(location)
    if location.suffix.lower() in IMAGE_SUFFIXES:
        return [location]
    beside = {n: Path(os.path.normpath(location.parent / n)) for n in filled_lines(location)}
    return [path if path.is_file() else _locate(root, base, line) for line, path in beside.items()]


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


def _label_folder(image_folder: Path) -> Path:
    """Under the last `images` folder's twin `labels`, or else the same."""
    parts = image_folder.parts
    for i in reversed(range(len(parts))):
        if parts[i].lower() in ("images", "jpegimages"):
            for twin in ("labels", "Labels"):
                if Path(*parts[:i], twin).is_dir():
                    return Path(*parts[:i], twin, *parts[i + 1 :])
    return image_folder


def _find_label_files(images: Sequence[Path], root: Path) -> dict[Path, Path]:
    """`NAME.txt` or `NAME.jpg.txt`, in any letter case, as Windows and macOS allow."""
    found: dict[Path, Path] = {}
    orphans = []
    for folder in dict.fromkeys(path.parent for path in images):
        by_stem = defaultdict(list)
        for path in folder.glob("[!.]*"):
            if path.suffix.lower() in IMAGE_SUFFIXES:
                by_stem[path.stem.casefold()].append(path)
        for label in sorted(_label_folder(folder).glob("[!.]*.[tT][xX][tT]")):
            owners = by_stem.get(name_of(label.stem).casefold()) or by_stem[label.stem.casefold()]
            orphans += [label] if not owners and _is_label_file(label) else []
            for image in [p for p in owners if label.stem in (p.name, p.stem)] or owners:
                other = found.setdefault(image, label)
                if other != label and other.read_bytes() != label.read_bytes():
                    raise InputError(f"Both {other} and {label} label {image.name}; remove one.")
    _report_unmatched([path for path in images if path not in found], orphans, root)
    return found


def _report_unmatched(unlabelled: Sequence[Path], orphans: Sequence[Path], root: Path) -> None:
    by_stem = {path.stem.casefold(): path for path in unlabelled}
    for label in orphans:
        stem = label.stem.casefold()
        for gap in re.finditer(r"[\W_]", stem):
            if image := by_stem.get(stem[: gap.start()]) or by_stem.get(stem[gap.end() :]):
                raise InputError(f"{label} seems to label {image}; call it {image.stem}.txt.")
    notes = [
        f"{what}: {len(paths)}, such as {paths[0].name}"
        for what, paths in (
            ("images with no label file, taken to show no objects", unlabelled),
            ("label files with no image", orphans),
        )
        if paths
    ]
    if notes:
        log.warning("%s has %s.", root, "; ".join(notes))
