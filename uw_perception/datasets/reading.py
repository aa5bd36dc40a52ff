"""Labels and labelled datasets, in whichever format they come."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from uw_perception.datasets import yolo
from uw_perception.datasets.coco import read_coco
from uw_perception.datasets.labels import Annotation, Labels, read_text
from uw_perception.datasets.names import match_names
from uw_perception.datasets.voc import read_voc
from uw_perception.errors import InputError
from uw_perception.frames.images import list_files, list_images

DEPTH_FOLDERS = ("depth", "disparity")


@dataclass(frozen=True)
class Dataset:
    root: Path
    classes: tuple[str, ...]
    images: tuple[tuple[Path, Annotation], ...]
    # Other classes that appear in no image, or "all". The rest may be there without labels.
    absent: tuple[str, ...] = ()


def read_labels(location: Path, fallback_classes: Sequence[str] = ()) -> Labels:
    """A COCO file, or a folder of VOC or YOLO files. YOLO files may come with no class names."""
    if not location.exists():
        raise InputError(f"The labels {location} do not exist.")
    root = location if location.is_dir() else location.parent
    if description := yolo.find_description(location):
        return yolo.read_yolo_labels(
            root, list_files(root, {".txt"}), yolo.read_classes(description)
        )
    files = list_files(root, {".xml", ".json", ".txt"}) if location.is_dir() else [location]
    xml, coco, text = (
        [p for p in files if p.suffix.lower() == s] for s in (".xml", ".json", ".txt")
    )
    if xml:
        return read_voc(root, xml)
    # Exporters put a README beside COCO's file, and a notes.json beside YOLO's.
    if sum(not path.name.lower().startswith("readme.") for path in text) > len(coco):
        coco = []
    if len(coco) > 1:
        raise InputError(f"{location} has several COCO files; give one, such as {coco[0]}.")
    if coco:
        return read_coco(coco[0])
    if not text:
        raise InputError(f"{location} has no YOLO (.txt), COCO (.json) or VOC (.xml) labels.")
    return yolo.read_yolo_labels(root, text, yolo.classes_near(root, fallback_classes))


def read_dataset(location: Path, split: str) -> Dataset:
    """The labelled images of a split. A COCO file is a split by itself."""
    if description := yolo.find_description(location):
        root, classes = description.resolve().parent, yolo.read_classes(description)
        images = yolo.read_split(description, split)
    else:
        labels = read_labels(location)
        root, classes = (
            (location if location.is_dir() else location.parent).resolve(),
            labels.classes,
        )
        if not list_images(root):
            root = root.parent
        matched = match_names(_in_split(labels, root, split), map(str, list_pictures(root)))
        images = [(Path(path), labels.by_name[name]) for path, name in matched.items()]
    if not any(annotation.boxes for _, annotation in images):
        raise InputError(f"No '{split}' image in {root} has labels of the same name with a box.")
    absent = yolo.read_absent(description) if description else ()
    return Dataset(root, classes, tuple(images), absent)


def list_pictures(root: Path) -> list[Path]:
    """The images below `root`, less its depth maps."""
    return [
        p for p in list_images(root) if p.relative_to(root).parts[0].lower() not in DEPTH_FOLDERS
    ]


def _in_split(labels: Labels, root: Path, split: str) -> list[str]:
    """By VOC's list of the split, or by a folder named for it; otherwise everything."""
    listing = root / "ImageSets" / "Main" / f"{split}.txt"
    if listing.is_file():
        stems = set(read_text(listing).split())
        return [name for name in labels.by_name if name.rpartition("/")[2] in stems]
    inside = [name for name in labels.by_name if split in name.casefold().split("/")[:-1]]
    return inside or list(labels.by_name)
