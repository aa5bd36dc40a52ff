import json
import shutil

import cv2
import numpy as np
import pytest
from support.bags import write_bag
from support.commands import uw
from support.datasets import write_yolo
from support.video import write_clip

from uw_perception.errors import InputError
from uw_perception.evaluation.planning.inputs import Request, open_inputs
from uw_perception.evaluation.planning.pairing import pair_names


@pytest.fixture(scope="module")
def dive(tmp_path_factory):
    """As a live recorder writes it, with no length in its header."""
    return write_clip(tmp_path_factory.mktemp("dives") / "dive_a.mkv", 6, "-live", 1)


def paired(names, *inputs):
    opened, _ = open_inputs(Request(list(map(str, inputs))))
    return [dict(each.by_name) for each in pair_names(names, opened, "labels")]


@pytest.mark.parametrize(
    "name",
    ["000004", "FRAME_000004", "000004.jpg", "dive_a/000004", "obj_train_data/frame_000004",
     "labels/val/000004", "C:\\Users\\someone\\export\\000004.png"],
)  # fmt: skip
def test_a_number_finds_its_frame_in_a_video_of_unknown_length(dive, name):
    assert paired([name], dive) == [{"000004": name}]


def test_another_dives_labels_are_refused_or_left_out(dive, tmp_path):
    (tmp_path / "dive_a").mkdir()
    cv2.imwrite(str(tmp_path / "dive_a/000004.png"), np.zeros((8, 8, 3), np.uint8))
    for footage in (dive, tmp_path / "dive_a"):
        with pytest.raises(InputError, match=r"'dive_b'.* other footage"):
            paired(["dive_b/000004"], footage)
    assert paired(["dive_a/000001", "dive_b/000004"], dive) == [{"000001": "dive_a/000001"}]
    with pytest.raises(InputError, match="Both"):
        paired(["000001", "frame_000001"], dive)


def test_labels_past_the_end_and_unlabelled_frames_are_counted(dive, tmp_path):
    (labels := tmp_path / "labels").mkdir()
    for number in (0, 5, 6, 900):
        (labels / f"{number:06d}.txt").write_text("1 0.5 0.5 0.2 0.2")
    assert (
        uw("eval", dive, "--labels", labels, "--enhancer", "none", "--out", tmp_path / "out") == 0
    )
    results = json.loads((tmp_path / "out/results.json").read_bytes())
    assert (results["labels"]["orphan_labels"], results["labels"]["unlabelled_frames"]) == (2, 4)
    assert "Labels with no frame: 2, such as 000006, 000900." in results["notes"]
    assert "left out of AP: 4 of 6" in (tmp_path / "out/report.html").read_text()


def test_a_folder_stands_for_its_dives_at_any_depth_and_its_images(dive, tmp_path):
    (tmp_path / "day1").mkdir()
    shutil.copy(dive, tmp_path / "day1")
    write_bag(tmp_path / "day1/bag", [np.zeros((20, 20, 3), np.uint8)])
    cv2.imwrite(str(tmp_path / "still.png"), np.zeros((8, 8, 3), np.uint8))
    opened, failed = open_inputs(Request([str(tmp_path)]))
    assert ([each.source.kind for each in opened], failed) == (["bag", "video", "frames"], {})


def test_a_class_that_one_dataset_does_not_label_is_not_false_there(tmp_path):
    whole, partial = (write_yolo(tmp_path / name, 1, (640, 360)) for name in ("whole", "partial"))
    (partial / "data.yaml").write_text(
        "val: images/train\nnames: [holothurian, other, scallop, starfish]"
    )
    assert (
        uw("eval", whole, partial, "--enhancer", "none", "--jobs", 1, "--out", tmp_path / "out")
        == 0
    )
    results = json.loads((tmp_path / "out/results.json").read_bytes())
    urchins = results["variants"]["raw"]["detection"]["classes"]["echinus"]
    assert urchins["best_threshold"]["precision"] > 0.8
