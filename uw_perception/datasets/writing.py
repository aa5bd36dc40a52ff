"""Detections written as a dataset, to be corrected and trained on."""

import json
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import yaml

from uw_perception.common.arrays import Pixels
from uw_perception.common.output_folder import OutputFolder
from uw_perception.detect.detections import Detections, centre_and_size
from uw_perception.frames.encodings import encode

CREDIT = "Model-labelled by uw_perception; correct before use."
JPEG_QUALITY = 95


class DatasetWriter:
    """Keeps the frames as the camera gave them, as training applies the enhancer itself."""

    def __init__(
        self,
        out: OutputFolder,
        folder: str,
        layout: str,
        classes: Sequence[str],
        credit: str = CREDIT,
        splits: Sequence[str] = (),
    ) -> None:
        """`folder` is relative to `out`. With `splits`, a frame's name starts with its split."""
        self._credit = credit
        self._splits = {split: f"images/{split}" for split in splits} or {"train": "images"}
        self._out, self._folder = out, PurePosixPath(folder)
        self._layout, self._classes = layout, list(classes)
        self._images: list[dict[str, Any]] = []
        self._annotations: list[dict[str, Any]] = []

    def write(self, name: str, raw_bgr: Pixels, detections: Detections) -> None:
        height, width = raw_bgr.shape[:2]
        self._write_file(f"images/{name}.jpg", encode(raw_bgr, ".jpg", JPEG_QUALITY).tobytes())
        rows = [(self._classes.index(label), box) for box, _, label in detections.rows()]
        if self._layout == "yolo":
            lines = (
                f"{class_id} {x / width:.6f} {y / height:.6f} {w / width:.6f} {h / height:.6f}\n"
                for class_id, (x, y, w, h) in ((c, centre_and_size(box)) for c, box in rows)
            )
            self._write_file(f"labels/{name}.txt", "".join(lines).encode())
            return
        image_id = len(self._images) + 1
        self._images.append(
            {"id": image_id, "file_name": f"{name}.jpg", "width": width, "height": height}
        )
        for class_id, (x1, y1, x2, y2) in rows:
            box_xywh = [round(value, 2) for value in (x1, y1, x2 - x1, y2 - y1)]
            ids = {"id": len(self._annotations) + 1, "image_id": image_id}
            shape = {"bbox": box_xywh, "area": round(box_xywh[2] * box_xywh[3], 2), "iscrowd": 0}
            self._annotations.append({**ids, "category_id": class_id + 1, **shape})

    def _write_file(self, name: str, content: bytes) -> None:
        self._out.write(str(self._folder / name), content)

    def close(self) -> None:
        if self._layout == "yolo":
            text = yaml.safe_dump({**self._splits, "names": self._classes}, allow_unicode=True)
            self._write_file("data.yaml", f"# {self._credit}\n{text}".encode())
            return
        document = {
            "info": {"description": self._credit},
            "categories": [{"id": i, "name": name} for i, name in enumerate(self._classes, 1)],
            "images": self._images,
            "annotations": self._annotations,
        }
        self._write_file("annotations.json", json.dumps(document).encode())
