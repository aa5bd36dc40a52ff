import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uw_perception.detect.detections import (
    pairwise_iou,
    score_logits,
    select_detections,
)
from uw_perception.detect.letterbox import Letterbox

INPUT_WH = (640, 384)
FULL_HD = Letterbox.fit((1920, 1080), INPUT_WH)


def select(rows, letterbox=FULL_HD):
    return select_detections(
        np.float32(rows).reshape(-1, 6), letterbox, ["a", "b"], [0.3, 0.3], 0.55, 300
    )


def test_iou_worked_by_hand():
    others = np.float32([[0, 0, 2, 2], [1, 1, 3, 3], [2, 2, 4, 4]])
    assert pairwise_iou(others[:1], others)[0] == pytest.approx([1, 1 / 7, 0])


def test_no_candidates():
    assert select([]).boxes_xyxy.shape == (0, 4)


def test_suppression_stays_within_a_class():
    box, twin = [10, 10, 50, 50], [11, 10, 51, 50]
    found = select([[*box, 0.9, 0], [*twin, 0.8, 0], [*twin, 0.7, 1], [90, 9, 99, 19, 0.2, 0]])
    assert found.labels == ["a", "b"]
    # The first moves 0.8 / 1.7 of the way to its twin.
    assert found.boxes_xyxy.round(1).tolist() == [
        pytest.approx([31.4, 30, 151.4, 150]),
        [33, 30, 153, 150],
    ]
    assert found.scores == pytest.approx([0.9, 0.7])


def test_boxes_are_clipped_to_the_frame_and_those_in_the_padding_dropped():
    found = select([[-5, 340, 20, 370, 0.9, 0], [100, 358, 120, 384, 0.8, 0]])
    assert found.boxes_xyxy.tolist() == [[0, 1020, 60, 1080]]


def test_the_best_are_kept_of_a_crowd():
    corners = [(x, y) for x in range(0, 600, 20) for y in range(0, 340, 20)]
    found = select([[x, y, x + 9, y + 9, 1 - i / 1000, 0] for i, (x, y) in enumerate(corners)])
    assert len(found) == 300
    assert found.scores.min() == pytest.approx(1 - 299 / 1000)


@given(st.integers(40, 1500), st.integers(40, 1500))
def test_a_patch_found_in_the_input_maps_back_to_its_place(width, height):
    frame_bgr = np.zeros((height, width, 3), np.uint8)
    x1, y1, x2, y2 = true_xyxy = (width // 5, height // 2, width // 2, height * 4 // 5)
    frame_bgr[y1:y2, x1:x2] = 255
    letterbox = Letterbox.fit((width, height), INPUT_WH)
    input_bgr = np.full((384, 640, 3), 255, np.uint8)
    letterbox.paste(letterbox.scale(frame_bgr), input_bgr)
    ys, xs = np.nonzero(input_bgr[..., 0] > 128)
    found = select([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1, 1, 0], letterbox)
    one_input_px = max(width / letterbox.scaled_wh[0], 1)
    assert found.boxes_xyxy[0] == pytest.approx(true_xyxy, abs=one_input_px)


@pytest.mark.parametrize("ratio", [1, 2, 3, 5, 7])
def test_picking_pixels_is_the_bilinear_resize(ratio):
    frame_bgr = np.random.default_rng(0).integers(0, 256, (36 * ratio, 64 * ratio, 3), np.uint8)
    scaled_bgr = Letterbox.fit((64 * ratio, 36 * ratio), (64, 48)).scale(frame_bgr)
    assert np.array_equal(scaled_bgr, cv2.resize(frame_bgr, (64, 36)))


def test_logits_become_scores_against_a_background_of_zero():
    rows = np.float32([[0, 0, 1, 1, -9, -9], [10, 20, *np.log([4, 8, 6, 3])]])
    assert score_logits(rows.copy(), 0.25).tolist() == [
        pytest.approx([8, 16, 12, 24, 0.6, 0]),
        pytest.approx([8, 16, 12, 24, 0.3, 1]),
    ]
    assert [len(score_logits(rows.copy(), least)) for least in (0, 0.5, 1)] == [4, 1, 0]
