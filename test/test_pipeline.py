import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.boxes import share_found
from support.commands import ROOT
from support.waters import WATERS, degrade

from uw_perception import Pipeline
from uw_perception.datasets.reading import read_dataset
from uw_perception.detect.detections import pairwise_iou
from uw_perception.errors import FrameError, InputError
from uw_perception.frames.images import read_image_bgr
from uw_perception.water.camera import SimulatedCamera


@pytest.mark.parametrize("size_wh", [(1280, 720), (720, 1280), (1001, 333), (640, 480)])
def test_boxes_land_on_their_objects(pipeline, size_wh):
    view = SimulatedCamera(size_wh).view(0)
    found = pipeline.process(view.image_bgr).detections
    assert share_found(found.boxes_xyxy, found.labels, view.boxes_xyxy, view.labels) >= 0.7
    assert share_found(view.boxes_xyxy, view.labels, found.boxes_xyxy, found.labels) >= 0.7


def test_real_animals_are_found(pipeline, data):
    shares = []
    for path, item in [i for i in read_dataset(data / "duo", "val").images if i[1].boxes][::10]:
        image_bgr = read_image_bgr(path)
        found = pipeline.process(image_bgr).detections
        true_xyxy, labels = item.boxes_xyxy(image_bgr.shape[1::-1]), [b.label for b in item.boxes]
        shares.append(share_found(found.boxes_xyxy, found.labels, true_xyxy, labels))
    assert np.mean(shares) > 0.65


@given(st.integers(1, 40), st.integers(1, 40))
def test_any_small_frame_is_answered_in_its_own_pixels(pipeline, camera, width, height):
    result = pipeline.process(camera.view(0).image_bgr[: 9 * height : 9, : 9 * width : 9])
    assert result.enhanced_bgr.shape == (height, width, 3)
    boxes_xyxy = result.detections.boxes_xyxy
    assert ((boxes_xyxy >= 0) & (boxes_xyxy <= (width, height) * 2)).all()


def test_results_outlive_later_calls_and_frames_without_stamps_are_independent(pipeline, camera):
    image_bgr = camera.view(0).image_bgr
    first = pipeline.process(image_bgr)
    pixels, rows = first.enhanced_bgr.copy(), first.detections.rows()
    pipeline.process(255 - image_bgr, 1.0)
    again = pipeline.process(image_bgr)
    for result in (first, again):
        assert np.array_equal(result.enhanced_bgr, pixels)
        assert result.detections.rows() == rows
    assert np.array_equal(image_bgr, camera.view(0).image_bgr)


def test_threads_may_share_a_pipeline(pipeline, camera):
    def detect(time_s):
        return pipeline.process(camera.view(time_s).image_bgr).detections.rows()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(detect, range(8))) == list(map(detect, range(8)))


def test_either_stage_can_be_off(pipeline, camera):
    image_bgr = camera.view(0).image_bgr
    raw = Pipeline(enhancer=None).process(image_bgr)
    assert np.array_equal(raw.enhanced_bgr, image_bgr)
    assert not np.shares_memory(raw.enhanced_bgr, image_bgr)
    assert len(raw.detections)
    blind = Pipeline(detector=None).process(image_bgr)
    assert np.array_equal(blind.enhanced_bgr, pipeline.process(image_bgr).enhanced_bgr)
    assert not len(blind.detections)


def test_unwanted_stages_do_not_run(pipeline, camera):
    image_bgr = camera.view(0).image_bgr
    assert "apply" not in pipeline.process(image_bgr, want_image=False).stage_ms
    assert "detect" not in pipeline.process(image_bgr, want_detections=False).stage_ms


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (None, "NoneType"),
        (np.zeros((4, 4, 3), np.float32), "float32"),
        (np.zeros((4, 4), np.uint8), r"\(4, 4\)"),
        (np.zeros((4, 4, 4), np.uint8), r"\(4, 4, 4\)"),
        (np.zeros((0, 4, 3), np.uint8), "empty"),
        (np.zeros((1, 20_000, 3), np.uint8), "limit"),
    ],
)
def test_bad_frames_name_their_cause(pipeline, frame, cause):
    with pytest.raises(FrameError, match=cause):
        pipeline.process(frame)


@pytest.mark.parametrize("options", [{"min_score": 30}, {"backend": "gpu"}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=str(*options.values())):
        Pipeline(**options)


def test_the_pipeline_loads_no_torch_no_ros_and_nothing_that_reports_usage():
    program = "import sys, uw_perception; uw_perception.Pipeline(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    assert "openvino" in loaded
    assert not {"torch", "rclpy", "openvino_telemetry"} & set(loaded)


def test_signals_arrive_after_pipelines_end_in_any_order():
    program = """if True:
        import ctypes, gc, signal, uw_perception

        def signal_stack():
            address_flags_size = (ctypes.c_size_t * 3)()
            ctypes.CDLL(None).sigaltstack(None, address_flags_size)
            return address_flags_size[0]

        first = uw_perception.Pipeline(detector=None)
        stack = signal_stack()
        second = uw_perception.Pipeline(detector=None)
        assert signal_stack() == stack
        del first, second
        gc.collect()
        assert signal_stack() == stack
        signal.signal(signal.SIGINT, print)
        signal.raise_signal(signal.SIGINT)
    """
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT).startswith(b"2 ")


def test_it_starts_when_held_to_avx2(monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    command = [sys.executable, "-m", "uw_perception", "doctor"]
    assert "objects in a simulated frame" in subprocess.check_output(command, cwd=ROOT, text=True)


def test_detections_do_not_depend_on_whether_the_image_is_wanted(pipeline):
    image_bgr = SimulatedCamera((1920, 1080)).view(0).image_bgr
    with_image, without = (
        pipeline.process(image_bgr, want_image=w).detections for w in (True, False)
    )
    assert (
        share_found(with_image.boxes_xyxy, with_image.labels, without.boxes_xyxy, without.labels)
        > 0.9
    )


@pytest.mark.parametrize("enhancer", ["default", "clahe"])
def test_strength_goes_from_the_raw_frame_to_the_enhanced_one(camera, enhancer):
    raw_bgr, full = camera.view(0).image_bgr, Pipeline(enhancer, None, "cpu")
    none, half, whole = (
        full.with_options(strength=each).process(raw_bgr).enhanced_bgr for each in (0, 0.5, 1)
    )
    assert np.array_equal(none, raw_bgr)
    assert 0.35 < cv2.absdiff(half, raw_bgr).mean() / cv2.absdiff(whole, raw_bgr).mean() < 0.65


def test_murky_water_scores_better_with_the_enhancer(pipeline):
    """By the detector's confidence in the true objects."""
    totals, rng = np.zeros(2), np.random.default_rng(0)
    for seed, water in enumerate(["dim", "plumes"] * 3):
        view = SimulatedCamera((640, 360), seed=seed).view(0)
        murky_bgr = degrade(view.image_bgr, WATERS[water], rng)
        for strength in (0, 1):
            found = pipeline.with_options(strength=strength).process(murky_bgr).detections
            on_object = pairwise_iou(view.boxes_xyxy, found.boxes_xyxy) >= 0.5
            totals[strength] += (on_object * found.scores).max(1, initial=0).sum()
    assert totals[1] > 1.05 * totals[0]


def test_masked_boxes_do_not_use_up_the_limit(pipeline, camera, tmp_path):
    image_bgr = camera.view(0).image_bgr
    best, *others = pipeline.process(image_bgr).detections.rows()
    x1, y1, x2, y2 = map(round, best[0])
    mask = cv2.rectangle(np.full(image_bgr.shape[:2], 255, np.uint8), (x1, y1), (x2, y2), 0, -1)
    cv2.imwrite(str(tmp_path / "mask.png"), mask)
    masked = Pipeline(backend="cpu", mask=tmp_path / "mask.png", max_detections=1)
    (row,) = masked.process(image_bgr).detections.rows()
    assert row in others
