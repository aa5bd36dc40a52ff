import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.boxes import share_found

from uw_perception.detect.detections import Detections
from uw_perception.detect.tiling import merge_views, tile_views
from uw_perception.water.camera import SimulatedCamera

FRAME_WH = (950, 570)


def merged(boxes_xyxy, per_side, in_whole_frame=False, labels="aa"):
    """Each view reports what it can see of each object."""
    views, found = [(0, 0, *FRAME_WH), *tile_views(FRAME_WH, per_side)], []
    for index, view in enumerate(views):
        seen = np.float32(boxes_xyxy).clip(view[:2] * 2, view[2:] * 2) - np.float32(view[:2] * 2)
        shown = (seen[:, 2:] > seen[:, :2]).all(1) & bool(index or in_whole_frame)
        scores = np.full(len(seen), 0.4 + index * 7 % 5 / 20, np.float32)
        found.append(Detections(seen, scores, [*labels[: len(seen)]]).only(np.flatnonzero(shown)))
    return merge_views(views, found, ["a", "b"], [0.3, 0.3], 300).boxes_xyxy


def test_tiles_overlap_and_cover_the_frame():
    assert tile_views(FRAME_WH, 2) == [
        (0, 0, 500, 300), (450, 0, 950, 300), (0, 270, 500, 570), (450, 270, 950, 570),
    ]  # fmt: skip
    assert tile_views(FRAME_WH, 1) == tile_views((9, 9), 2) == []


@given(
    st.tuples(st.integers(0, 900), st.integers(0, 520), st.integers(8, 950), st.integers(8, 570)),
    st.integers(2, 5),
    st.booleans(),
)
def test_an_object_of_any_size_comes_back_once_and_whole(xywh, per_side, in_whole_frame):
    x, y, width, height = xywh
    box = [x, y, min(x + width, FRAME_WH[0]), min(y + height, FRAME_WH[1])]
    assert merged([box], per_side, in_whole_frame).tolist() == [box]


@pytest.mark.parametrize(
    ("other", "labels"), [([420, 150, 540, 230], "aa"), ([400, 100, 520, 180], "ab")]
)
def test_neighbours_on_a_seam_stay_apart(other, labels):
    boxes = [[400, 100, 520, 180], other]
    assert sorted(merged(boxes, 2, labels=labels).tolist()) == boxes


def test_tiles_find_what_is_too_small_for_one_pass(pipeline):
    views = [SimulatedCamera((640, 360), seed=seed).view(0) for seed in range(4)]
    image_bgr = np.vstack([np.hstack([view.image_bgr for view in views])] * 4)
    corners = [(640 * x, 360 * y) * 2 for y in range(4) for x in range(4)]
    boxes_xyxy = np.vstack([v.boxes_xyxy + xy for v, xy in zip(views * 4, corners, strict=True)])
    labels = [label for view in views * 4 for label in view.labels]
    once, tiled = (pipeline.with_options(tiles=n).process(image_bgr).detections for n in (1, 4))
    shares = [
        share_found(each.boxes_xyxy, each.labels, boxes_xyxy, labels) for each in (once, tiled)
    ]
    assert shares[1] > max(shares[0] + 0.2, 0.6)
    assert len(pipeline.with_options(tiles=2, max_detections=5).process(image_bgr).detections) == 5
