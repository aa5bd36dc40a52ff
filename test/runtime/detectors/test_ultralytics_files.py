import numpy as np
import pytest
from support.yolo import CENTRES, CORNERS, write_file

from uw_perception import Pipeline
from uw_perception.errors import ModelError


@pytest.mark.parametrize(
    ("rows", "notes"),
    [(CENTRES, {}), (CORNERS, {"args": "{'nms': True}"}), (CORNERS, {"end2end": "True"})],
)
def test_each_form_gives_its_box_in_an_upright_frames_pixels(tmp_path, rows, notes):
    pipeline = Pipeline(None, write_file(tmp_path / "best.ONNX", rows, **notes))
    ((box, score, label),) = pipeline.process(
        np.full((128, 64, 3), (0, 0, 255), np.uint8)
    ).detections.rows()
    assert (box, label) == ([30, 40, 50, 80], "net")
    # Half of the input is padding, on both sides.
    assert score == pytest.approx((1 + 114 / 255) / 2, abs=0.001)


@pytest.mark.parametrize(
    ("notes", "cause"),
    [
        ({"task": "pose"}, "task 'pose'"),
        ({"shape": "2, 3, 64, 64", "batch": "2"}, "batches of 2"),
        ({"names": ""}, "class names"),
        ({"names": "['a']"}, "does not fit"),
    ],
)
def test_other_files_are_refused_by_name(tmp_path, notes, cause):
    with pytest.raises(ModelError, match=cause):
        Pipeline(None, write_file(tmp_path / "best.onnx", CENTRES, **notes))
