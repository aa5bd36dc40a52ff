"""Pascal VOC's XML labels, one file for each image."""

import logging
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from uw_perception.datasets.labels import (
    Annotation,
    Box,
    Labels,
    annotate,
    classes_in,
    read_xml,
    rotated_xyxy,
)

log = logging.getLogger(__name__)
CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(root: Path, files: Sequence[Path]) -> Labels:
    """Images are known by the files' own names, as `<filename>` goes stale on renaming."""
    by_name = {}
    for path in files:
        try:
            by_name[path.relative_to(root).with_suffix("").as_posix()] = _read_file(path)
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            log.warning("%s: skipped, as it is not VOC labels (%s).", path, error)
    return Labels(classes_in(by_name.values()), by_name)


def _read_file(path: Path) -> Annotation:
    document = read_xml(path)
    if document.tag != "annotation":
        raise ValueError("it has no <annotation>")
    boxes = []
    for item in document.findall("object"):
        label = item.findtext("name", "").strip()
        corners = [item.findtext(f"bndbox/{corner}", "").strip() for corner in CORNERS]
        if label and all(corners):
            difficult = item.findtext("difficult", "").strip().lower() in ("1", "true")
            # CVAT writes a turned box upright, with its angle beside it.
            degrees = item.findtext("attributes/attribute[name='rotation']/value") or 0
            corners_xyxy = [float(corner.replace(",", ".")) for corner in corners]
            boxes.append(Box(label, rotated_xyxy(corners_xyxy, float(degrees)), difficult))
        else:
            log.warning("%s: skipped an object that has no name or no box.", path)
    width, height = (document.findtext(f"size/{s}", "").strip() or 0 for s in ("width", "height"))
    return annotate(str(path), boxes, (float(width), float(height)))
