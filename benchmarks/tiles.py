"""What `tiles` finds in a 4K still made of 36 labelled frames, beside those frames one by one."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from support.boxes import share_found

from uw_perception import Pipeline
from uw_perception.datasets.reading import read_dataset
from uw_perception.frames.images import read_image_bgr

PER_SIDE, PART_WH = 6, (640, 360)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a labelled dataset, whose val split is used")
    items = read_dataset(parser.parse_args().data, "val").images
    pipeline, (width, height) = Pipeline(backend="cpu", max_detections=2000), PART_WH
    still_bgr = np.zeros((PER_SIDE * height, PER_SIDE * width, 3), np.uint8)
    true_xyxy, true_labels, parts_xyxy, parts_labels = [], [], [], []
    for index in range(PER_SIDE**2):
        path, annotation = items[index * len(items) // PER_SIDE**2]
        x, y = index % PER_SIDE * width, index // PER_SIDE * height
        part_bgr = cv2.resize(read_image_bgr(path), PART_WH)
        still_bgr[y : y + height, x : x + width] = part_bgr
        found = pipeline.process(part_bgr).detections
        parts_xyxy += list(found.boxes_xyxy + np.array((x, y) * 2))
        parts_labels += found.labels
        true_xyxy += list(annotation.boxes_xyxy(PART_WH) + np.array((x, y) * 2))
        true_labels += [box.label for box in annotation.boxes]
    truth, parts = (np.array(true_xyxy), true_labels), (np.array(parts_xyxy), parts_labels)
    results = {"one by one": parts}
    for tiles in (1, 4, 6, 8):
        found = pipeline.with_options(tiles=tiles).process(still_bgr).detections
        results[f"tiles {tiles}"] = found.boxes_xyxy, found.labels
    for name, boxes in results.items():
        print(
            f"{name}: {len(boxes[1])} detections; {share_found(*boxes, *parts):.0%} of the parts'; "
            f"recall {share_found(*boxes, *truth):.0%}; precision {share_found(*truth, *boxes):.0%}"
        )


if __name__ == "__main__":
    main()
