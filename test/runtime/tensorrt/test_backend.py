import errno
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import Mock

import cv2
import numpy as np
import onnx
import pytest
from support.boxes import share_found
from support.commands import uw
from support.fake_gpu import FakeCuda, FakeTensorRt
from support.yolo import CENTRES, write_file

from uw_perception import Pipeline
from uw_perception.cli import vehicle_checks
from uw_perception.common.hardware import has_nvidia_gpu
from uw_perception.enhance.correction import IDENTITY
from uw_perception.errors import BackendError, UwError
from uw_perception.runtime.detectors.opening import open_detector
from uw_perception.runtime.models import SSD_OUTPUT, open_model
from uw_perception.runtime.tensorrt import backend, builder, cache
from uw_perception.water.camera import SimulatedCamera


@pytest.fixture
def trt(monkeypatch):
    fake = FakeTensorRt(FakeCuda())
    monkeypatch.setitem(sys.modules, "cuda.bindings.runtime", fake.cuda)
    monkeypatch.setitem(sys.modules, "tensorrt", fake)
    monkeypatch.setattr(backend, "build_plan", fake.build_plan)
    return fake


def check_against_cpu(on_cpu):
    """Sizes change, stages are left out, and the engine runs on a thread that did not make it."""
    with Pipeline(backend="tensorrt") as on_gpu, ThreadPoolExecutor(1) as thread:
        for time_s, size_wh in enumerate([(640, 360), (640, 360), (360, 640), (1001, 333)]):
            image_bgr = SimulatedCamera(size_wh).view(time_s).image_bgr
            on_gpu.process(255 - image_bgr, want_image=False, want_detections=False)
            found = thread.submit(on_gpu.process, image_bgr).result()
            expected = on_cpu.process(image_bgr)
            assert cv2.absdiff(found.enhanced_bgr, expected.enhanced_bgr).max() <= 2
            boxes, sure = found.detections, expected.detections.scores > 0.5
            wanted = expected.detections.boxes_xyxy[sure], expected.detections.labels[: sure.sum()]
            assert share_found(boxes.boxes_xyxy, boxes.labels, *wanted) == 1


@pytest.mark.skipif(not has_nvidia_gpu(), reason="needs an NVIDIA GPU")
def test_a_real_gpu_agrees_with_the_cpu(pipeline):
    pytest.importorskip("tensorrt", reason="needs TensorRT")
    check_against_cpu(pipeline)


def test_the_back_end_agrees_with_the_cpu_replays_graphs_and_frees_everything(trt, pipeline):
    check_against_cpu(pipeline)
    assert "cudaGraphLaunch" in trt.cuda.calls
    assert not trt.cuda.memory
    assert not trt.cuda.graphs


def test_waternet_runs_as_an_engine(trt, camera):
    with (
        Pipeline("waternet", None, "tensorrt") as on_gpu,
        Pipeline("waternet", None, "cpu") as on_cpu,
    ):
        for image_bgr in (camera.view(0).image_bgr[:side, :70] for side in (50, 50, 33)):
            found, expected = (each.process(image_bgr).enhanced_bgr for each in (on_gpu, on_cpu))
            assert cv2.absdiff(found, expected).mean() < 1
    assert not trt.cuda.memory


@pytest.mark.parametrize("shape", ["1, 3, 64, 64", "N, 3, H, W", "1, 1, 64, 64"])
def test_a_yolo_file_runs_as_an_engine(trt, tmp_path, shape):
    fixed = write_file(tmp_path / "best.onnx", CENTRES, shape)
    with Pipeline(detector=fixed) as on_gpu, Pipeline(detector=fixed, backend="cpu") as on_cpu:
        assert on_gpu.backend == "tensorrt"
        for red in (255, 160, 200):
            image_bgr = np.full((128, 64, 3), (red - 20, red - 9, red), np.uint8)
            found, expected = (each.process(image_bgr).detections for each in (on_gpu, on_cpu))
            assert found.boxes_xyxy.tolist() == [[30, 40, 50, 80]]
            assert found.scores == pytest.approx(expected.scores, abs=1e-3)
    assert "cudaGraphLaunch" in trt.cuda.calls
    assert not trt.cuda.memory


@pytest.mark.parametrize(
    ("version", "opset", "name"),
    [("8.6.2", 17, "tensorrt"), ("8.6.2", 18, "cpu"), ("10.3.0", 18, "tensorrt")],
)
def test_tensorrt_8_is_not_given_opset_18(trt, tmp_path, version, opset, name):
    trt.__version__ = version
    with Pipeline(None, write_file(tmp_path / "best.onnx", CENTRES, opset=opset)) as chosen:
        assert chosen.backend == name


@pytest.mark.parametrize("name", ["cpu", "tensorrt"])
@pytest.mark.parametrize("options", [{}, {"strength": 0.5}, {"enhancer": "clahe"}])
def test_the_detector_sees_the_enhanced_frame(trt, camera, name, options):
    raw_bgr = camera.view(0).image_bgr
    with Pipeline(backend=name, **options) as both, Pipeline(None, backend=name) as alone:
        result, blind = both.process(raw_bgr), both.process(raw_bgr, want_image=False)
        on_enhanced, on_raw = (alone.process(each) for each in (result.enhanced_bgr, raw_bgr))
    assert result.detections.rows() == blind.detections.rows() != on_raw.detections.rows()
    assert result.detections.scores[:3] == pytest.approx(
        on_enhanced.detections.scores[:3], abs=0.01
    )


def test_a_frame_waits_once_and_a_change_of_size_allocates_nothing(trt, camera):
    image_bgr = camera.view(0).image_bgr
    with Pipeline(backend="tensorrt") as on_gpu:
        for each_bgr in (image_bgr, image_bgr[:99, :70], image_bgr):
            trt.cuda.calls.clear()
            on_gpu.process(each_bgr)
            assert trt.cuda.calls.count("cudaStreamSynchronize") == 1
            assert "cudaMalloc" not in trt.cuda.calls


def test_a_picture_is_its_own_frames_whenever_it_is_asked_for(trt):
    with closing(backend.TensorRtBackend()) as on_gpu:
        correct = on_gpu.load_corrector(open_model("enhancer", "default"))
        frames = [correct(np.full((8, 8, 3), level, np.uint8), IDENTITY) for level in (10, 20, 30)]
        frames[0].prefetch_picture()
        assert [frames[i].picture_bgr().mean() for i in (1, 2, 0, 1)] == [20, 30, 10, 20]


@pytest.mark.parametrize(("bytes_per_value", "builds", "side_px"), [(0, 1, 4097), (8, 2, 1921)])
def test_memory_is_bounded_and_a_larger_frame_needs_no_build(
    trt, pipeline, bytes_per_value, builds, side_px
):
    trt.bytes_per_value = bytes_per_value
    for _ in range(2):
        with Pipeline(detector=None, backend="tensorrt") as on_gpu:
            for width, on_cpu in ((side_px - 1, False), (side_px, True)):
                trt.cuda.calls.clear()
                image_bgr = np.full((2, width, 3), (120, 90, 30), np.uint8)
                expected_bgr = pipeline.process(image_bgr, want_detections=False).enhanced_bgr
                assert cv2.absdiff(on_gpu.process(image_bgr).enhanced_bgr, expected_bgr).max() <= 2
                assert (not trt.cuda.calls) == on_cpu
    assert trt.builds == builds


def test_a_gpu_graph_that_decodes_its_own_boxes_still_runs(trt):
    """Version 0.1 wrote such graphs."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        g (uint8[1, H, W, 3] frame_bgr, float[3] placement) => (float[1, 1, 6] candidates)
        <float[1, 1, 3] corner = {0, 0, 9}, int64[3] shape = {1, 1, 3}> {
            row = Reshape (placement, shape)
            candidates = Concat <axis = 2> (corner, row)
        }""")
    detector = open_detector("default")
    profile = (detector.blank_input().shape,) * 3
    with closing(backend.TensorRtBackend()) as on_gpu:
        engine = on_gpu._open_engine(trt.build_plan(model.SerializeToString(), profile), profile)
        outputs = engine.start(**detector.gpu_inputs(detector.blank_input()))()
    assert detector.decode(outputs, None, 0).tolist() == [[0, 0, 9, *detector.card.input_wh, 0]]


def test_every_runtime_gets_one_logger(trt):
    loggers = []
    trt.Runtime = lambda logger: loggers.append(logger) or trt
    for _ in range(2):
        Pipeline(detector=None).close()
    assert loggers[0] is loggers[1]


def test_engines_are_rebuilt_once_when_damaged_or_from_another_version_or_gpu(trt):
    def builds(*flags):
        trt.builds = 0
        assert uw("build-engine", "--detector", "none", *flags) == 0
        return trt.builds

    assert [builds(), builds()] == [1, 0]
    plan = next(cache.cache_folder().iterdir())
    plan.write_bytes(plan.read_bytes()[:-9])
    assert [builds(), builds()] == [1, 0]
    trt.__version__ = "11.0.0"
    assert [builds(), builds()] == [1, 0]
    trt.cuda.name = b"Another GPU"
    assert [builds(), builds()] == [1, 0]
    trt.cuda.multiprocessors = 16
    assert [builds(), builds(), builds("--force")] == [1, 0, 1]


def test_running_out_of_memory_starts_no_rebuild(trt):
    Pipeline(detector=None).close()
    trt.is_out_of_memory = True
    with pytest.raises(BackendError, match="out of memory"):
        Pipeline(detector=None, backend="tensorrt")
    trt.is_out_of_memory = False
    Pipeline(detector=None, backend="tensorrt").close()
    assert trt.builds == 1


@pytest.mark.parametrize(
    ("status", "said", "builds"),
    [(1, b"No such layer", 1), (-11, b"", 1), (-9, b"", 2), (1, b"Error 2: OutOfMemory", 2)],
)
def test_a_failed_build_is_remembered_unless_memory_was_short(
    trt, monkeypatch, status, said, builds
):
    run = Mock(return_value=Mock(returncode=status, stdout=said))
    monkeypatch.setattr(backend, "build_plan", builder.build_plan)
    monkeypatch.setattr(builder.subprocess, "run", run)
    assert [Pipeline(None).backend for _ in range(2)] == ["cpu", "cpu"]
    assert run.call_count == builds


@pytest.mark.parametrize(
    ("errors", "cause"),
    [
        ({"enhanced_bgr": 3}, "pixels differ"),
        ({SSD_OUTPUT: 0.3}, "boxes differ"),
        ({SSD_OUTPUT: np.nan}, "boxes differ"),
    ],
)
def test_a_wrong_engine_is_refused_until_it_is_built_by_hand(trt, errors, cause):
    trt.errors = errors
    for _ in range(2):
        trt.builds = 0
        with pytest.raises(BackendError, match=cause):
            Pipeline(backend="tensorrt")
        trt.errors = {}
    assert not trt.builds
    assert not trt.cuda.memory
    assert uw("build-engine") == 0


def test_auto_takes_tensorrt_even_if_the_cache_cannot_be_written(trt, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with Pipeline(detector=None) as on_gpu:
        assert on_gpu.backend == "tensorrt"


def test_doctor_knows_whether_the_engines_are_built(trt):
    with pytest.raises(UwError, match="uw build-engine"):
        vehicle_checks.engines()
    assert uw("build-engine") == 0
    assert "built" in vehicle_checks.engines()


def test_a_full_disk_is_named_and_leaves_no_half_plan(trt, monkeypatch, caplog):
    def fill(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fill)
    with Pipeline(detector=None) as on_gpu:
        assert on_gpu.backend == "tensorrt"
    assert "No space left" in caplog.text
    assert not list(cache.cache_folder().iterdir())


def test_an_old_tensorrt_is_named(trt):
    trt.__version__ = "8.5.2"
    with pytest.raises(BackendError, match=r"8\.5\.2 is too old"):
        Pipeline(backend="tensorrt")
