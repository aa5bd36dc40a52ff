import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from uw_perception.detect.detections import pairwise_iou
from uw_perception.training.detector.crops import Crop, Scene
from uw_perception.training.detector.pasting import Paster


def seabed(level, boxes_xyxy=()):
    """Flat, with each object 60 levels darker."""
    image_bgr = np.full((200, 300, 3), level, np.uint8)
    for x1, y1, x2, y2 in boxes_xyxy:
        image_bgr[y1:y2, x1:x2] -= 60
    class_ids = np.ones(len(boxes_xyxy), np.int64)
    return Scene(image_bgr, np.float32(boxes_xyxy).reshape(-1, 4), class_ids, np.zeros(2, bool))


def pasted(source, target, seed):
    crop = Crop(target, np.eye(2, 3), 200)
    return Paster([source]).paste(crop, np.random.default_rng(seed)).scene


@given(st.integers(0, 1000))
def test_new_boxes_fit_new_objects_in_the_new_water_and_cover_no_old_one(seed):
    target = seabed(100, [(90, 90, 120, 120)])
    scene = pasted(seabed(200, [(100, 60, 140, 84)]), target, seed)
    assert np.array_equal(target.image_bgr, seabed(100, [(90, 90, 120, 120)]).image_bgr)
    assert np.count_nonzero(pairwise_iou(scene.boxes_xyxy, scene.boxes_xyxy)) == len(
        scene.class_ids
    )
    outside = np.ones((200, 300), bool)
    for x1, y1, x2, y2 in scene.boxes_xyxy.round().astype(int):
        assert scene.image_bgr[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1].max() < 70
        outside[y1 - 1 : y2 + 1, x1 - 1 : x2 + 1] = False
    assert np.abs(scene.image_bgr[outside].astype(int) - 100).max() <= 12


def test_only_objects_that_stand_alone_are_carried():
    alone, touching = [(100, 60, 140, 84)], [(100, 60, 140, 84), (135, 60, 160, 84)]
    counts = [
        sum(len(pasted(seabed(200, boxes), seabed(100), seed).class_ids) for seed in range(10))
        for boxes in (alone, touching)
    ]
    assert counts[0] > 5
    assert counts[1] == 0
