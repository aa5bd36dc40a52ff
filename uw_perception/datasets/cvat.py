"""CVAT's own XML, for images and for video: one file for a whole task."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

from uw_perception.datasets.labels import (
    Annotation,
    Box,
    Labels,
    annotate,
    bounds_xyxy,
    classes_in,
    merge_classes,
    read_xml,
    rotated_xyxy,
)
from uw_perception.datasets.names import name_of
from uw_perception.errors import InputError

# Nine hours at 30 frames a second.
MAX_FRAMES = 1_000_000


def read_cvat(path: Path) -> Labels:
    try:
        document = read_xml(path)
        read = _read_video if document.find("track") is not None else _read_images
        by_name = dict(read(document, path))
    except InputError:
        raise
    except (ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path} is not CVAT labels ({error!r}).") from error
    # A skeleton's points are labels too, with a parent.
    declared = [
        label.findtext("name", "").strip()
        for label in document.iterfind("meta//labels/label")
        if label.find("parent") is None and label.findtext("type") != "tag"
    ]
    return Labels(merge_classes([filter(None, declared), classes_in(by_name.values())]), by_name)


def _read_images(document: Element, path: Path) -> Iterator[tuple[str, Annotation]]:
    images, seen = document.findall("image"), set()
    # A project's images are exported to a folder for each subset.
    has_subsets = len({image.get("subset") for image in images}) > 1
    for image in images:
        name = name_of(image.attrib["name"])
        name = f"{image.get('subset') or 'default'}/{name}" if has_subsets else name
        if name in seen:
            raise InputError(f"{path} lists two images called {name}; export each task by itself.")
        seen.add(name)
        shapes = [shape for shape in image if shape.tag != "tag"]
        boxes = [Box(shape.attrib["label"].strip(), _corners(shape)) for shape in shapes]
        size_wh = (float(image.get("width") or 0), float(image.get("height") or 0))
        yield name, annotate(f"{path}, {name}", boxes, size_wh)


def _read_video(document: Element, path: Path) -> Iterator[tuple[str, Annotation]]:
    """Each frame of the task is labelled, also those that no track passes through."""
    if len(document.findall("meta//tasks/task")) > 1:
        raise InputError(f"{path} has the tracks of several videos; export each task by itself.")
    first, last, width, height = (
        int(document.findtext(f"meta//{key}") or 0)
        for key in ("start_frame", "stop_frame", "original_size/width", "original_size/height")
    )
    step = int(document.findtext("meta//frame_filter", "").partition("=")[2] or 1)
    if last - first > MAX_FRAMES:
        raise InputError(f"{path} has more than {MAX_FRAMES} frames.")
    frames: dict[int, list[Box]] = {number: [] for number in range(first, last + 1, step)}
    for track in document.iterfind("track"):
        for shape in track.iterfind("*[@frame]"):
            # CVAT ends a track with a shape that is outside.
            if any(part.get("outside") != "1" for part in shape.findall("points") or [shape]):
                box = Box(track.attrib["label"].strip(), _corners(shape))
                frames.setdefault(int(shape.attrib["frame"]), []).append(box)
    for number, boxes in sorted(frames.items()):
        yield f"frame_{number:06d}", annotate(f"{path}, frame {number}", boxes, (width, height))


def _corners(shape: Element) -> tuple[float, ...]:
    def numbers(*keys: str) -> list[float]:
        return [float(shape.attrib[key]) for key in keys]

    degrees = float(shape.get("rotation") or 0)
    if shape.tag == "box":
        return rotated_xyxy(numbers("xtl", "ytl", "xbr", "ybr"), degrees)
    if shape.tag == "ellipse":
        x, y, rx, ry = numbers("cx", "cy", "rx", "ry")
        return rotated_xyxy((x - rx, y - ry, x + rx, y + ry), degrees, ellipse=True)
    if shape.tag == "mask":
        x, y, width, height = numbers("left", "top", "width", "height")
        return (x, y, x + width, y + height)
    if shape.tag == "cuboid":
        corners = [f"{side}{face}" for side in ("tl", "tr", "bl", "br") for face in "12"]
        return bounds_xyxy(numbers(*(f"{axis}{corner}" for corner in corners for axis in "xy")))
    # A polygon, a line or points; a skeleton has its points as children.
    parts = (part for part in shape.iter() if part.get("outside") != "1")
    text = " ".join(part.get("points", "") for part in parts).replace(";", " ").replace(",", " ")
    return bounds_xyxy([float(value) for value in text.split()])
