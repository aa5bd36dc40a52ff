import cv2
import numpy as np
import pytest
from support.datasets import write_footage, write_yolo

from uw_perception import Pipeline
from uw_perception.datasets.reading import read_dataset
from uw_perception.training.detector.crop_sampler import CropSampler
from uw_perception.training.detector.scenes import Scene, load_background, load_scenes
from uw_perception.training.detector.views import ViewSampler
from uw_perception.training.enhancer.lamps import add_lamp, flatten_light, to_neutral_grey

INPUT_WH = (640, 384)
GREY_BGR = np.full((360, 640, 3), 120, np.uint8)


def scene_with(*boxes_xyxy):
    boxes = np.float32(boxes_xyxy).reshape(-1, 4)
    return Scene(GREY_BGR, boxes, np.zeros(len(boxes), int), np.zeros(1, bool))


def widths_seen(scene):
    sampler = ViewSampler([[scene]], 256, INPUT_WH, Pipeline(None, None), new_waters=False)
    rng = np.random.default_rng(0)
    crops = [crop for _ in range(40) for crop, _ in sampler.draw_batch(4, rng)]
    return np.concatenate([np.diff(crop.boxes()[0][:, ::2])[:, 0] for crop in crops])


def test_a_gate_as_wide_as_the_frame_is_seen_at_its_full_width():
    assert np.mean(widths_seen(scene_with((50, 60, 590, 340))) > 480) > 0.15


def test_an_object_of_eight_pixels_is_seen_at_about_that_size():
    assert np.median(widths_seen(scene_with((300, 200, 308, 208)))) == pytest.approx(8, abs=1.5)


def test_neither_a_crowded_dataset_nor_background_starves_a_small_one():
    crowded, sparse = scene_with(*[(0, 0, 20, 20)] * 50), scene_with((0, 0, 20, 20))
    empty, rng = scene_with(), np.random.default_rng(0)
    sampler = CropSampler([[crowded] * 1000, [sparse] * 100, [empty] * 5000])
    drawn = [sampler.draw((256, 256), rng).scene for _ in range(1000)]
    # Ten times the images get twice the share.
    shares = [np.mean([scene is each for scene in drawn]) for each in (crowded, sparse, empty)]
    assert shares == pytest.approx([0.59, 0.29, 0.12], abs=0.04)


@pytest.mark.parametrize(
    ("line", "unlabelled"),
    [
        ("", [True, True]),
        ("absent: [Fish]", [False, True]),
        ("absent: fish, diver", [False, False]),
        ("Absent: all", [False, False]),
    ],
)
def test_an_absent_class_counts_as_background(tmp_path, line, unlabelled):
    description = write_yolo(tmp_path, 1) / "data.yaml"
    description.write_text(description.read_text() + line)
    dataset = read_dataset(tmp_path, "train")
    (scene,) = load_scenes(dataset, ["echinus", "fish", "diver"], INPUT_WH)
    assert scene.unlabelled.tolist() == [False, *unlabelled]
    labels = [box.label for box in dataset.images[0][1].boxes]
    assert 0 < len(scene.class_ids) == labels.count("echinus") < len(labels)


def test_a_plain_folder_is_background_for_every_class(tmp_path):
    scenes = load_background(write_footage(tmp_path / "pool", 2), 3, INPUT_WH)
    assert [(len(s.class_ids), s.unlabelled.tolist()) for s in scenes] == [(0, [False] * 3)] * 2


@pytest.mark.parametrize("seed", range(5))
def test_a_lamps_beam_on_an_even_seabed_is_mostly_taken_out_again(seed):
    def stops(image_bgr):
        return np.ptp(np.log2(np.percentile(cv2.cvtColor(image_bgr, cv2.COLOR_BGR2GRAY), (10, 90))))

    lit_bgr = add_lamp(GREY_BGR, np.random.default_rng(seed))
    evened_bgr = to_neutral_grey(flatten_light(lit_bgr))
    assert stops(evened_bgr) < 0.55 * stops(lit_bgr)
    assert np.ptp(np.median(evened_bgr, (0, 1))) < 4
