"""COCO's JSON labels."""

import json
import logging
from pathlib import Path
from typing import Any

from uw_perception.datasets.labels import Box, Labels, annotate, merge_classes
from uw_perception.datasets.names import name_of
from uw_perception.errors import InputError

log = logging.getLogger(__name__)


def read_coco(path: Path) -> Labels:
    try:
        return _convert(json.loads(path.read_bytes()), path)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{path} is not COCO labels: it lacks the key {error}.") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not COCO labels: {error}.") from error


def _convert(document: Any, path: Path) -> Labels:
    # Tools disagree on whether ids are numbers or text, sometimes within one file.
    names = {str(c["id"]): str(c["name"]).strip() for c in document["categories"]}
    if nameless := [c["id"] for c in document["categories"] if c["name"] in (None, "")]:
        raise InputError(f"{path}: category {nameless[0]} has no name.")
    boxes: dict[str, list[Box]] = {str(image["id"]): [] for image in document["images"]}
    if len(boxes) < len(document["images"]):
        raise InputError(f"{path} gives one id to several images.")
    for item in document["annotations"]:
        label, owner = names.get(str(item["category_id"])), boxes.get(str(item["image_id"]))
        if label is None or owner is None or not item.get("bbox"):
            log.warning(
                "%s: skipped annotation %s, as its image, category or box is missing.",
                path, item.get("id"),
            )  # fmt: skip
            continue
        x, y, width, height = map(float, item["bbox"])
        owner.append(Box(label, (x, y, x + width, y + height), bool(int(item.get("iscrowd") or 0))))

    by_name = {}
    for image in document["images"]:
        file_name = image["file_name"]
        if name_of(file_name) in by_name:
            raise InputError(f"{path} lists two images called {name_of(file_name)}.")
        size_wh = (float(image.get("width") or 0), float(image.get("height") or 0))
        origin = f"{path}, {file_name}"
        by_name[name_of(file_name)] = annotate(origin, boxes[str(image["id"])], size_wh)

    used = {box.label for item in by_name.values() for box in item.boxes}
    parents = {c.get("supercategory") for c in document["categories"]} - used
    return Labels(merge_classes([(n for n in names.values() if n not in parents)]), by_name)
