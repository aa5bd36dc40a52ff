import errno
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from support.boxes import share_found
from support.commands import uw
from support.fake_gpu import FakeCuda, FakeTensorRt
from support.yolo import CENTRES, write_file

from uw_perception import Pipeline
from uw_perception.cli import vehicle_checks
from uw_perception.common.hardware import has_nvidia_gpu
from uw_perception.errors import BackendError, FrameError, UwError
from uw_perception.runtime.tensorrt import cache, loading
from uw_perception.water.camera import SimulatedCamera


@pytest.fixture
def trt(monkeypatch):
    fake = FakeTensorRt(FakeCuda())
    monkeypatch.setitem(sys.modules, "cuda.bindings.runtime", fake.cuda)
    monkeypatch.setitem(sys.modules, "tensorrt", fake)
    monkeypatch.setattr(loading, "build_plan", fake.build_plan)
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


def test_a_yolo_file_runs_as_an_engine_if_it_has_one_size(trt, tmp_path):
    fixed = write_file(tmp_path / "fixed.onnx", CENTRES, "1, 3, 64, 64")
    with Pipeline(detector=fixed) as on_gpu, Pipeline(detector=fixed, backend="cpu") as on_cpu:
        assert on_gpu.backend == "tensorrt"
        for red in (255, 160, 200):
            image_bgr = np.full((128, 64, 3), (0, 0, red), np.uint8)
            found, expected = (each.process(image_bgr).detections for each in (on_gpu, on_cpu))
            assert found.boxes_xyxy.tolist() == [[30, 40, 50, 80]]
            assert found.scores == pytest.approx(expected.scores, abs=1e-3)
    assert "cudaGraphLaunch" in trt.cuda.calls
    assert not trt.cuda.memory
    with pytest.raises(BackendError, match="dynamic=True"):
        Pipeline(None, write_file(tmp_path / "any.onnx", CENTRES), "tensorrt")


def test_every_runtime_gets_one_logger(trt):
    loggers = []
    trt.Runtime = lambda logger: loggers.append(logger) or trt
    for _ in range(2):
        Pipeline(detector=None).close()
    assert loggers[0] is loggers[1]


def test_engines_are_rebuilt_once_when_damaged_or_from_another_version_or_gpu(trt):
    def builds():
        trt.builds = 0
        assert uw("build-engine", "--detector", "none") == 0
        return trt.builds

    assert [builds(), builds()] == [1, 0]
    plan = next(cache.cache_folder().iterdir())
    plan.write_bytes(plan.read_bytes()[:-9])
    assert [builds(), builds()] == [1, 0]
    trt.__version__ = "11.0.0"
    assert [builds(), builds()] == [1, 0]
    trt.cuda.name = b"Another GPU"
    assert [builds(), builds()] == [1, 0]


@pytest.mark.parametrize(
    ("errors", "cause"),
    [
        ({"enhanced_bgr": 3}, "pixels differ"),
        ({"candidates": np.array([4, 0, 4, 0, 0, 0])}, "boxes differ"),
        ({"candidates": np.nan}, "boxes differ"),
    ],
)
def test_a_wrong_engine_is_refused_and_not_cached(trt, errors, cause):
    trt.errors = errors
    with pytest.raises(BackendError, match=cause):
        Pipeline(backend="tensorrt")
    assert not list(cache.cache_folder().glob("*"))
    assert not trt.cuda.memory


def test_auto_takes_tensorrt_even_if_the_cache_cannot_be_written(trt, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    with Pipeline(detector=None) as on_gpu:
        assert on_gpu.backend == "tensorrt"
        with pytest.raises(FrameError, match="4096"):
            on_gpu.process(np.zeros((2, 5000, 3), np.uint8))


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
