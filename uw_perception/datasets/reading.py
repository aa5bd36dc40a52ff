"""Labels and labelled datasets, in whichever format they come."""

import logging
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from uw_perception.datasets import yolo
from uw_perception.datasets.coco import read_coco
from uw_perception.datasets.cvat import read_cvat
from uw_perception.datasets.labels import Annotation, Labels, merge_classes
from uw_perception.datasets.names import list_pictures, match_names, name_of
from uw_perception.datasets.splits import choose_splits, role_of
from uw_perception.datasets.voc import read_voc
from uw_perception.errors import InputError
from uw_perception.frames.images import list_files

log = logging.getLogger(__name__)
# What a file of each format holds, as against a camera's calibration or an exporter's notes.
MARKS = {
    "cvat": (".xml", re.compile(rb"<annotations[\s>]", re.IGNORECASE)),
    "voc": (".xml", re.compile(rb"<annotation[\s>]", re.IGNORECASE)),
    "coco": (".json", re.compile(rb'"annotations"')),
}


@dataclass(frozen=True)
class Dataset:
    root: Path
    classes: tuple[str, ...]
    images: tuple[tuple[Path, Annotation], ...]
    # Other classes that appear in no image, or "all". The rest may be there without labels.
    absent: tuple[str, ...] = ()


def is_dataset(location: Path) -> bool:
    """Whether a folder brings labels, with their class names."""
    return bool(
        yolo.find_description(location)
        or (location / "obj.names").is_file()
        or any(_has_mark(path, *MARKS) for path in list_files(location, {".xml", ".json"}))
    )


def read_labels(location: Path, fallback_classes: Sequence[str] = ()) -> Labels:
    """A COCO or CVAT file, or a folder of any format. YOLO files may come with no class names."""
    if not location.exists():
        raise InputError(f"The labels {location} do not exist.")
    root = location if location.is_dir() else location.parent
    if description := yolo.find_description(location):
        files = list_files(root, {".txt"})
        return yolo.read_yolo_labels(root, files, yolo.read_legend(description))
    if len(documents := _list_documents(location)) > 1:
        raise InputError(f"{location} has several files of labels; give one, as {documents[0]}.")
    if documents:
        return _read_document(documents[0])
    files = list_files(root, {".xml", ".txt"}) if location.is_dir() else [location]
    xml, text = ([p for p in files if p.suffix.lower() == s] for s in (".xml", ".txt"))
    if any(_has_mark(path, "voc") for path in xml):
        return read_voc(root, xml)
    if not text:
        raise InputError(f"{location} has no YOLO (.txt), COCO (.json), VOC or CVAT (.xml) labels.")
    return yolo.read_yolo_labels(root, text, yolo.legend_near(root, fallback_classes))


def read_dataset(location: Path, split: str) -> Dataset:
    """The labelled images of a split. A COCO file is a split by itself."""
    if description := yolo.find_description(location):
        root, classes = description.resolve().parent, yolo.read_legend(description).classes
        images = yolo.read_split(description, split)
    else:
        location = location.resolve()
        root = location if location.is_dir() else location.parent
        if not (pictures := list_pictures(root)) and location.exists():
            pictures = list_pictures(root := root.parent)
        images, classes = [], ()
        for source in _choose_documents(location, split) or [location]:
            labels = read_labels(source)
            classes = merge_classes([classes, labels.classes])
            names = _in_split(labels.by_name, root, split)
            matched = match_names(names, map(str, _pictures_for(source, pictures)))
            images += [(Path(path), labels.by_name[name]) for path, name in matched.items()]
            if orphans := sorted(set(names) - set(matched.values())):
                text = "%s has labels with no image: %d, such as %s."
                log.warning(text, source, len(orphans), orphans[0])
    if not any(annotation.boxes for _, annotation in images):
        raise InputError(f"No '{split}' image in {root} has labels of the same name with a box.")
    absent = yolo.read_absent(description) if description else ()
    return Dataset(root, classes, tuple(images), absent)


def _has_mark(path: Path, *formats: str) -> bool:
    marks = [
        mark for suffix, mark in map(MARKS.__getitem__, formats) if suffix == path.suffix.lower()
    ]
    # Without its zero bytes, UTF-16 reads as ASCII.
    return any(mark.search(path.read_bytes().replace(b"\0", b"")) for mark in marks)


def _list_documents(location: Path) -> list[Path]:
    """The files that each label many images."""
    if not location.is_dir():
        is_json = location.suffix.lower() == ".json"
        return [location] if location.exists() and (is_json or _has_mark(location, "cvat")) else []
    files = list_files(location, {".xml", ".json"})
    found = [path for path in files if _has_mark(path, "cvat", "coco")]
    # COCO keeps captions and key points in files of their own, beside the boxes.
    return [path for path in found if path.name.startswith("instances_")] or found


def _read_document(path: Path) -> Labels:
    return read_coco(path) if path.suffix.lower() == ".json" else read_cvat(path)


def _split_of(parts: Iterable[str]) -> str:
    return next(filter(role_of, parts), "")


def _choose_documents(location: Path, split: str) -> list[Path]:
    if not location.is_dir():
        return []
    by_split = defaultdict(list)
    for path in _list_documents(location):
        folders = path.relative_to(location).parts[:-1]
        by_split[_split_of([*folders, path.stem, *re.split(r"[\W_]", path.stem)])].append(path)
    return [path for name in choose_splits(by_split, split, location) for path in by_split[name]]


def _pictures_for(source: Path, pictures: Sequence[Path]) -> Sequence[Path]:
    """Splits repeat file names, so a file's own are beside it, or in a folder named like it."""
    if source.is_dir():
        return pictures
    near = [path for path in pictures if path.is_relative_to(source.parent)] or pictures
    own = {source.stem.casefold(), source.stem.casefold().partition("_")[2]}
    return [path for path in near if own & set(map(str.casefold, path.parent.parts))] or near


def _in_split(names: Collection[str], root: Path, split: str) -> list[str]:
    """By VOC's lists, by folders named for the splits, or by Darknet's lists; otherwise all."""
    by_split = defaultdict(list)
    for name in names:
        by_split[_split_of(name.split("/")[:-1])].append(name)
    lists = [p for level in ("", "*/") for p in root.glob(f"{level}[iI]mage[sS]ets/[mM]ain/*.txt")]
    if not (lists or any(by_split)):
        lists = list(filter(yolo.is_image_list, root.glob("[!.]*.txt")))
    listed: dict[str, set[str]] = defaultdict(set)
    for path in lists:
        lines = yolo.filled_lines(path)
        # VOC also has a list for each class, with 1, 0 or -1 after each name.
        if not ("_" in path.stem and all(re.search(r"\s(-?1|0)$", line) for line in lines)):
            listed[path.stem] |= {name_of(line).rpartition("/")[2].casefold() for line in lines}
    if not listed:
        return [name for each in choose_splits(by_split, split, root) for name in by_split[each]]
    stems = set().union(*(listed[each] for each in choose_splits(listed, split, root)))
    return [name for name in names if name_of(name).rpartition("/")[2].casefold() in stems]
