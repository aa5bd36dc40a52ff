import numpy as np
import pytest
from support.yolo import CENTRES, CORNERS, write_file, write_rtdetr

from uw_perception import Pipeline
from uw_perception.errors import ModelError


@pytest.mark.parametrize(
    ("rows", "notes"),
    [(CENTRES, {}), (CORNERS, {"end2end": "True"}), (CORNERS, {})],
)
def test_each_form_gives_its_box_in_an_upright_frames_pixels(tmp_path, rows, notes):
    pipeline = Pipeline(None, write_file(tmp_path / "best.ONNX", rows, **notes))
    ((box, score, label),) = pipeline.process(
        np.full((128, 64, 3), (0, 0, 255), np.uint8)
    ).detections.rows()
    assert (box, label) == ([30, 40, 50, 80], "net")
    # Half of the input is padding, on both sides.
    assert score == pytest.approx((1 + 114 / 255) / 2, abs=0.001)


def test_a_grey_model_sees_the_frames_brightness(tmp_path):
    pipeline = Pipeline(None, write_file(tmp_path / "grey.onnx", CENTRES, "1, 1, 64, 64"))
    found = pipeline.process(np.full((64, 64, 3), (0, 255, 0), np.uint8)).detections
    assert found.scores == pytest.approx([0.587], abs=0.005)


@pytest.mark.parametrize(
    ("names", "parts"),
    [
        ("['a', 'net']", [[0.1, 0.9]]),
        ("['a', 'net']", [[0.9], [1]]),
        ("['a', 'net', 'c']", [[0.1, 0.9, 0.2]]),
        ("['a', 'net', 'c']", [[0.9], [1]]),
    ],
)
def test_rtdetr_gives_shares_of_the_stretched_frame_with_either_head(tmp_path, names, parts):
    path = write_rtdetr(tmp_path / "best.onnx", [[0.5, 0.25, 0.25, 0.125], *parts], names=names)
    found = Pipeline(None, path).process(np.zeros((128, 64, 3), np.uint8)).detections
    assert found.rows() == [([24, 24, 40, 40], pytest.approx(0.9), "net")]


@pytest.mark.parametrize(
    ("notes", "cause"),
    [
        ({"task": "pose"}, "task 'pose'"),
        ({"shape": "2, 3, 64, 64", "batch": "2"}, "batches of 2"),
        ({"shape": "1, 4, 64, 64"}, "4 channels"),
        ({"names": ""}, "class names"),
        ({"names": "['a']"}, "does not fit"),
    ],
)
def test_other_files_are_refused_by_name(tmp_path, notes, cause):
    with pytest.raises(ModelError, match=cause):
        Pipeline(None, write_file(tmp_path / "best.onnx", CENTRES, **notes))
