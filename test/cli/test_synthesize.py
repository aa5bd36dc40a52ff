import json

import cv2
import numpy as np
import pytest
from support.commands import uw
from support.datasets import write_pairs, write_yolo

from uw_perception.datasets.depth import read_range_m
from uw_perception.datasets.pairs import read_pairs
from uw_perception.datasets.reading import read_dataset
from uw_perception.datasets.rgbd import open_rgbd
from uw_perception.errors import InputError
from uw_perception.frames.sampling import sample_footage


def write_rgbd(root, depth, suffix=".png"):
    for folder in ("rgb", "depth"):
        (root / folder).mkdir(parents=True)
    cv2.imwrite(str(root / "rgb/Scene.png"), np.full((30, 40, 3), 102, np.uint8))
    cv2.imwrite(str(root / f"depth/scene{suffix}"), depth)
    return root


def two_metres(value, dtype, shape=(30, 40), holes=(0,)):
    depth = np.full(shape, value, dtype)
    depth[5:9, : len(holes)] = holes
    return depth


@pytest.mark.parametrize(
    ("depth", "suffix", "options"),
    [
        (two_metres(2000, np.uint16, holes=(0, 65535)), ".png", ()),
        (two_metres(2000, np.uint16, (15, 20)), ".png", ()),
        (two_metres(200, np.uint16), ".png", ("--depth-unit", "cm")),
        (two_metres(2, np.float32, holes=(np.nan, np.inf, 0)), ".tiff", ()),
    ],
)
def test_jerlov_water_worked_by_hand_whatever_form_the_depth_has(tmp_path, depth, suffix, options):
    source = write_rgbd(tmp_path / "in", depth, suffix)
    assert uw("synthesize", source, "--jerlov", "3", "--out", tmp_path / "out", *options) == 0
    ((raw, reference),) = read_pairs(tmp_path / "out", "train")
    # Blue: t = 0.8² = 0.64, and 255 × (0.4 × 0.64 + 0.9 × 0.8⁶ × 0.36) × 0.64 = 55.6.
    assert np.abs(raw - (55.6, 61.5, 33.3)).max() < 0.6
    assert (reference == 102).all()


@pytest.mark.parametrize(
    ("depth", "cause"),
    [
        (two_metres(2, np.uint16), "--depth-unit"),
        (two_metres(2000, np.uint16, (30, 30)), "other proportions"),
        (np.zeros((30, 40), np.uint16), "100% holes"),
        (np.full((30, 40, 3), (9, 90, 200), np.uint8), "coloured"),
    ],
)
def test_bad_depth_is_named_and_nothing_is_written(tmp_path, capsys, depth, cause):
    assert uw("synthesize", write_rgbd(tmp_path / "in", depth), "--out", tmp_path / "out") == 1
    message = capsys.readouterr().err
    assert cause in message
    assert "scene.png" in message
    assert not (tmp_path / "out").exists()


def test_holes_take_the_nearest_value_and_disparity_is_near_where_bright(tmp_path):
    cv2.imwrite(str(path := tmp_path / "a.png"), np.uint16([[1000, 0, 0, 0, 0, 4000, 4000]]))
    assert read_range_m(path, (7, 1), None, False)[0] == pytest.approx([1, 1, 1, 4, 4, 4, 4])
    assert read_range_m(path, (7, 1), None, True)[0] == pytest.approx([5, 5, 5, 1, 1, 1, 1])


def test_labels_are_carried_along_and_the_input_is_safe(tmp_path, capsys):
    source = write_yolo(tmp_path / "in")
    assert uw("synthesize", source, "--out", tmp_path / "out") == 0
    before, after = (read_dataset(root, "train") for root in (source, tmp_path / "out"))
    assert after.classes == before.classes
    for (_, old), (_, new) in zip(before.images, after.images, strict=True):
        assert [box.label for box in new.boxes] == [box.label for box in old.boxes]
        assert new.boxes_xyxy((320, 180)) == pytest.approx(old.boxes_xyxy((320, 180)), abs=0.01)
    assert uw("synthesize", source, "--out", source, "--overwrite") == 1
    assert len(read_dataset(source, "train").images) == 3


@pytest.mark.parametrize("write", [write_yolo, write_pairs])
def test_only_our_own_dataset_is_overwritten_with_or_without_its_manifest(tmp_path, write):
    depth = two_metres(2000, np.uint16)
    source = write(tmp_path / "in") if write is write_yolo else write_rgbd(tmp_path / "in", depth)
    theirs = write(tmp_path / "theirs")
    before = sorted(theirs.rglob("*"))
    assert uw("synthesize", source, "--out", theirs, "--overwrite") == 1
    assert sorted(theirs.rglob("*")) == before
    for _ in range(2):
        assert uw("synthesize", source, "--out", tmp_path / "out", "--overwrite") == 0
    (tmp_path / "out/.uw_synthesize_files").unlink()
    assert uw("synthesize", source, "--out", tmp_path / "out", "--overwrite") == 0


def test_every_pair_that_does_not_match_is_listed(tmp_path):
    root = write_pairs(tmp_path)
    (root / "train/raw/0.png").rename(root / "train/raw/zero.png")
    cv2.imwrite(str(root / "train/reference/2.png"), np.zeros((5, 6, 3), np.uint8))
    with pytest.raises(InputError, match=r"(?s)0\.png has no.*zero\.png has no.*2\.png is 6×5"):
        list(read_pairs(root, "train"))


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (lambda i: np.full((40, 40, 3), i % 3, np.uint8), "all black"),
        (lambda i: np.full((40, 40, 3), 100 + i, np.uint8), "20 blank"),
        (lambda i: np.random.default_rng(i % 5).integers(0, 255, (40, 40, 3), np.uint8), "has 5 "),
    ],
)
def test_useless_footage_is_refused_by_name(tmp_path, frame, cause):
    for index in range(20):
        cv2.imwrite(str(tmp_path / f"{index}.png"), frame(index))
    with pytest.raises(InputError, match=cause):
        sample_footage(str(tmp_path), None, 100, np.asarray)


def test_coco_labels_and_depth_share_a_folder_with_other_files(tmp_path):
    root = write_rgbd(tmp_path, two_metres(2000, np.uint16))
    (root / "camera.json").write_text('{"fx": 500}')
    assert not open_rgbd(root, "train").classes
    coco = {
        "images": [{"id": 1, "file_name": "Scene.png", "width": 40, "height": 30}],
        "categories": [{"id": 1, "name": "cup"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4]}],
    }
    (root / "labels.json").write_text(json.dumps(coco))
    (view,) = open_rgbd(root / "labels.json", "train").read()
    assert (view.annotation.boxes[0].label, view.range_m.mean()) == ("cup", pytest.approx(2))
