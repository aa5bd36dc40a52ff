"""COCO's JSON labels."""

import json
import logging
import re
from itertools import accumulate
from pathlib import Path
from typing import Any

from uw_perception.datasets.labels import (
    Box,
    Labels,
    annotate,
    bounds_xyxy,
    merge_classes,
    rotated_xyxy,
)
from uw_perception.datasets.names import name_of
from uw_perception.errors import InputError

log = logging.getLogger(__name__)


def read_coco(path: Path) -> Labels:
    try:
        return _convert(json.loads(path.read_bytes()), path)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(
            f"{path} is not COCO labels: it lacks the key {error}. Export COCO, YOLO, VOC or CVAT."
        ) from error
    except (ValueError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{path} is not COCO labels: {error}.") from error


def _corners(item: Any) -> tuple[float, ...]:
    """From the box or, where a tool wrote none, from the polygons or the mask."""
    shape = item.get("segmentation")
    if item.get("bbox") and (any(item["bbox"]) or not shape):
        x, y, width, height = map(float, item["bbox"])
        # CVAT writes a turned box upright, with its angle beside it.
        attributes = item.get("attributes")
        degrees = attributes.get("rotation") if isinstance(attributes, dict) else 0
        return rotated_xyxy((x, y, x + width, y + height), float(degrees or 0))
    if isinstance(shape, dict):
        return _mask_corners(shape["counts"], shape["size"][0])
    return bounds_xyxy([float(value) for polygon in shape for value in polygon]) if shape else ()


def _mask_corners(counts: str | list[int], height: int) -> tuple[float, ...]:
    """Runs go down each column in turn, and the first is background."""
    ends = list(accumulate(_unpack_runs(counts) if isinstance(counts, str) else counts))
    points_xy: list[float] = []
    for start, end in zip(ends[::2], ends[1::2], strict=False):
        (x1, y1), (x2, y2) = divmod(start, height), divmod(end - 1, height)
        if end > start:
            points_xy += (x1, y1, x2 + 1, y2 + 1) if x1 == x2 else (x1, 0, x2 + 1, height)
    return bounds_xyxy(points_xy)


def _unpack_runs(text: str) -> list[int]:
    """Signed numbers, five bits to a character; from the fourth, less the run before last."""
    runs: list[int] = []
    for number in re.findall("[P-o]*[0-O]", text):
        value = sum((ord(c) - 48 & 31) << 5 * i for i, c in enumerate(number))
        value -= (ord(number[-1]) - 48 & 16) << 5 * len(number) - 4
        runs.append(value + (runs[-2] if len(runs) > 2 else 0))
    return runs


def _convert(document: Any, path: Path) -> Labels:
    # Tools disagree on whether ids are numbers or text, sometimes within one file.
    names = {str(c["id"]): str(c["name"]).strip() for c in document["categories"]}
    if nameless := [c["id"] for c in document["categories"] if c["name"] in (None, "")]:
        raise InputError(f"{path}: category {nameless[0]} has no name.")
    boxes: dict[str, list[Box]] = {str(image["id"]): [] for image in document["images"]}
    if len(boxes) < len(document["images"]):
        raise InputError(f"{path} gives one id to several images.")
    for item in document["annotations"]:
        corners = _corners(item)
        label, owner = names.get(str(item["category_id"])), boxes.get(str(item["image_id"]))
        if label is None or owner is None or not corners:
            log.warning(
                "%s: skipped annotation %s, as its image, category or box is missing.",
                path, item.get("id"),
            )  # fmt: skip
            continue
        owner.append(Box(label, corners, bool(int(item.get("iscrowd") or 0))))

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
