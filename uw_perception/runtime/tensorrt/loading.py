"""From model folders to a running TensorRT back end, building and checking engines as needed."""

import importlib
import logging
from contextlib import ExitStack, closing, suppress
from functools import cache as cached
from pathlib import Path
from typing import Any

from uw_perception.errors import BackendError
from uw_perception.runtime.backend import Backend
from uw_perception.runtime.cpu import CpuBackend
from uw_perception.runtime.models import GPU_GRAPH, PICTURE_GRAPH, Model
from uw_perception.runtime.tensorrt import cache
from uw_perception.runtime.tensorrt.backend import TensorRtBackend
from uw_perception.runtime.tensorrt.builder import build_plan
from uw_perception.runtime.tensorrt.cuda import Gpu
from uw_perception.runtime.tensorrt.engine import Engine
from uw_perception.runtime.tensorrt.probe import check_agreement
from uw_perception.runtime.tensorrt.yolo import YoloBackend, check_runs_on_tensorrt
from uw_perception.runtime.yolo import YoloModel

log = logging.getLogger(__name__)
OLDEST_VERSION = (8, 6)


def import_tensorrt() -> Any:
    try:
        trt = importlib.import_module("tensorrt")
        # Any folder called tensorrt imports too, but has no version.
        version = tuple(map(int, trt.__version__.split(".")[:2]))
    except (ImportError, AttributeError) as error:
        raise BackendError(
            f"TensorRT cannot be imported ({error}). On Jetson it comes with JetPack, and a "
            "virtual environment needs --system-site-packages; elsewhere, pip install tensorrt."
        ) from error
    if version < OLDEST_VERSION:
        raise BackendError(f"TensorRT {trt.__version__} is too old; 8.6 or later is needed.")
    return trt


@cached
def _logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, so that must outlive a swap of models."""
    return trt.Logger(trt.Logger.WARNING)


def gpu_graphs(enhancer: Model | None, detector: Model | None) -> dict[str, bytes]:
    if isinstance(detector, YoloModel):
        check_runs_on_tensorrt(detector)
        return {"yolo": detector.folder.read_bytes()}
    graphs: dict[str, bytes] = {}
    if enhancer and enhancer.card.redraws:
        graphs["redraw"] = enhancer.read(PICTURE_GRAPH)
    elif enhancer:
        graphs["apply"] = enhancer.read(GPU_GRAPH)
    if detector:
        graphs["detect"] = detector.read(GPU_GRAPH)
    return graphs


def load_tensorrt_backend(enhancer: Model | None, detector: Model | None, threads: int) -> Backend:
    trt, graphs = import_tensorrt(), gpu_graphs(enhancer, detector)
    with ExitStack() as on_failure:
        gpu, engines = Gpu(), dict[str, Engine]()
        backend: Backend = (
            YoloBackend(gpu, engines, enhancer, detector, threads)
            if isinstance(detector, YoloModel)
            else TensorRtBackend(gpu, engines)
        )
        on_failure.callback(backend.close)
        runtime = trt.Runtime(_logger(trt))
        built: dict[Path, bytes] = {}
        for role, onnx in graphs.items():
            path = cache.plan_path(onnx, trt.__version__, gpu.description)
            if plan := cache.read_plan(path):
                with suppress(BackendError):
                    engines[role] = Engine(gpu, runtime, plan)
            if role not in engines:
                log.info("Building the '%s' engine. This takes minutes, and happens once.", role)
                built[path] = build_plan(onnx)
                engines[role] = Engine(gpu, runtime, built[path])
        if built:
            with closing(CpuBackend(enhancer, detector, exact=True)) as reference:
                check_agreement(backend, reference, enhancer, detector)
            _keep(built)
        on_failure.pop_all()
    log.info("Using TensorRT on %s.", gpu.description)
    return backend


def _keep(plans: dict[Path, bytes]) -> None:
    try:
        for path, plan in plans.items():
            cache.write_plan(path, plan)
    except OSError as error:
        # A full or read-only disk is no reason to give up engines that work.
        log.warning(
            "The engines could not be cached, so the next start builds them again: %s", error
        )
