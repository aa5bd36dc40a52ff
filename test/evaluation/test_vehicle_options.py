import csv
import json

import cv2
import numpy as np
import pytest
from support.bags import write_dive
from support.commands import uw
from support.datasets import write_yolo

from uw_perception import Pipeline
from uw_perception.evaluation.detection.matching import GroundTruth
from uw_perception.evaluation.detection.small_objects import tiles_needed
from uw_perception.params_file import read_options


def evaluate(out, *arguments):
    assert uw("eval", *arguments, "--out", out) == 0
    return json.loads((out / "results.json").read_bytes())


def test_a_parameter_file_gives_the_vehicles_detections_and_counts(tmp_path, camera):
    views = [camera.view(i / 10) for i in range(8)]
    # Every other frame is labelled, so its weak detections are found too.
    bag = write_dive(tmp_path / "dive", views, {"/truth": dict.fromkeys(range(0, 8, 2), 0)})
    cv2.imwrite(str(tmp_path / "mask.png"), np.uint8([[0] * 20 + [255] * 44] * 36))
    (params := tmp_path / "vehicle.yaml").write_text(
        "/**:\n  ros__parameters:\n    min_score: 0.1\n    class_min_scores: [echinus=0.9]\n"
        f"    max_detections: 4\n    strength: 0.5\n    mask: {tmp_path / 'mask.png'}\n"
    )
    results = evaluate(tmp_path / "out", bag, "--labels", "/truth", "--params-file", params)
    with Pipeline.from_options(read_options(params)) as vehicle:
        found = [len(vehicle.process(v.image_bgr, i / 10).detections) for i, v in enumerate(views)]
    with (tmp_path / "out/frames.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["variant"] == "default"]
    assert [float(row["detections"]) for row in rows] == found
    assert results["variants"]["default"]["stream"]["counts"] == vehicle.stream.counts != {}
    assert np.sum(
        np.array(results["variants"]["default"]["detection"]["confusion"])[:, :-1]
    ) == sum(found[::2])


def test_the_best_thresholds_give_the_reported_precision_and_recall(tmp_path):
    dataset = write_yolo(tmp_path / "set", 2, (640, 360))
    first = evaluate(tmp_path / "first", dataset, "--suppression-iou", 0.5)
    assert first["labels"]["advised_tiles"] is None
    again = evaluate(
        tmp_path / "again", dataset, "--params-file", tmp_path / "first/best_thresholds.yaml"
    )
    matrix = np.array(again["variants"]["default"]["detection"]["confusion"])
    classes = first["variants"]["default"]["detection"]["classes"].values()
    best = {i: each["best_threshold"] for i, each in enumerate(classes) if each["best_threshold"]}
    assert len(best) > 1
    for i, expected in best.items():
        found = (matrix[i, i] / matrix[:, i].sum(), matrix[i, i] / matrix[i].sum())
        assert found == pytest.approx((expected["precision"], expected["recall"]), abs=1e-5)


@pytest.mark.parametrize(
    ("frame_wh", "side_px", "tiles"),
    [((640, 360), 5, 1), ((3840, 2160), 100, 1), ((3840, 2160), 40, 3), ((2160, 3840), 40, 3),
     ((3840, 2160), 4, 6)],
)  # fmt: skip
def test_the_tiles_that_an_object_needs(frame_wh, side_px, tiles):
    truth = GroundTruth(np.float32([[0, 0, side_px, side_px]]), np.zeros(1, int), np.zeros(1, bool))
    assert tiles_needed(truth, frame_wh, (640, 384)).tolist() == [tiles]


def test_small_objects_are_named_with_the_tiles_to_try(tmp_path):
    dataset = write_yolo(tmp_path / "set", 1, (1280, 720))
    (dataset / "labels/train/0.txt").write_text("1 0.5 0.5 0.01 0.02")
    results = evaluate(tmp_path / "out", dataset, "--enhancer", "none")
    assert "100% of the labelled objects are too small" in " ".join(results["verdict"])
    assert "Try --tiles 2." in " ".join(results["verdict"])
