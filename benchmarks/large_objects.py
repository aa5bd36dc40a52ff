"""The documented training command, on a gate that is most of the frame wide."""

import argparse
import json
from pathlib import Path

import cv2
import numpy as np
from accuracy import score_detection
from support.commands import uw

from uw_perception.frames.images import list_images, read_image_bgr
from uw_perception.pipeline import Pipeline

FRAME_WH = (640, 360)
FRAME_COUNTS = {"train": 15, "val": 30}


def write_gates(backgrounds: Path, split: str, root: Path) -> None:
    """Two posts and a bar, from 0.6 to 0.95 of the frame wide, drawn over real frames."""
    paths = list_images(backgrounds / "images" / split)
    rng = np.random.default_rng(len(paths))
    for part in ("images", "labels"):
        (root / part / split).mkdir(parents=True, exist_ok=True)
    for index, path in enumerate(rng.choice(paths, FRAME_COUNTS[split], replace=False)):
        image_bgr = cv2.resize(read_image_bgr(path), FRAME_WH)
        size = rng.uniform((0.6, 0.5), (0.95, 0.85))
        centre = rng.uniform(size / 2, 1 - size / 2)
        (x1, y1), (x2, y2) = np.int32([centre - size / 2, centre + size / 2] * np.array(FRAME_WH))
        gate_bgr, bar_px = image_bgr.copy(), (x2 - x1) // 35
        gate_bgr[y1:y2, x1 : x1 + bar_px] = gate_bgr[y1:y2, x2 - bar_px : x2] = (30, 110, 230)
        gate_bgr[y1 : y1 + bar_px, x1:x2] = 30
        clarity = rng.uniform(0.4, 0.9)
        image_bgr = cv2.addWeighted(gate_bgr, clarity, image_bgr, 1 - clarity, 0)
        cv2.imwrite(str(root / f"images/{split}/{index}.jpg"), image_bgr)
        (root / f"labels/{split}/{index}.txt").write_text(" ".join(map(str, [0, *centre, *size])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backgrounds", type=Path, help="with images/train and images/val")
    parser.add_argument("--out", type=Path, default=Path("runs/gate"))
    a = parser.parse_args()
    data, model = a.out / "gates", a.out / "detector"
    for split in FRAME_COUNTS:
        write_gates(a.backgrounds, split, data)
    (data / "data.yaml").write_text("train: images/train\nval: images/val\nnames: [gate]\n")
    start = ("--init", "default", "--enhancer", "default")
    if uw("train", "detector", "--data", data, *start, "--steps", 500, "--out", model) == 0:
        with Pipeline("default", model, "cpu") as pipeline:
            print(json.dumps(score_detection(pipeline, data, "default")))


if __name__ == "__main__":
    main()
