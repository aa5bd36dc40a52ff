"""The TensorRT back end, which builds and checks engines as they are needed."""

import importlib
import logging
import math
from collections.abc import Callable
from contextlib import closing, suppress
from functools import cache as cached
from functools import partial
from typing import Any, TypeVar

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.enhance.kernel import CorrectionKernel
from uw_perception.errors import BackendError
from uw_perception.runtime.backend import Corrector, DetectorNetwork, ImageNetwork
from uw_perception.runtime.cpu.backend import CpuBackend
from uw_perception.runtime.detectors.base import Detector
from uw_perception.runtime.enhanced_frame import CorrectedFrame
from uw_perception.runtime.models import GPU_GRAPH, MAX_PICTURE_SIDE_PX, PICTURE_GRAPH, Model
from uw_perception.runtime.tensorrt import probe
from uw_perception.runtime.tensorrt.builder import EngineRefusedError, Profile, build_plan
from uw_perception.runtime.tensorrt.cache import CacheEntry
from uw_perception.runtime.tensorrt.cuda import Gpu
from uw_perception.runtime.tensorrt.engine import Engine, PendingTensors

log = logging.getLogger(__name__)
Function = TypeVar("Function")
OLDEST_VERSION = (8, 6)
# TensorRT 8 reads opset 18's reductions without their axes, and says nothing.
MAX_OPSET_OF_8 = 17
# Compiled into one pass, a correction needs no memory of its own at any size. If it is not, as with
# the graphs of version 0.1, memory grows with the profile, and so the profile shrinks to 1080p.
WIDE_PROFILE: Profile = ((1, 1, 3), (1080, 1920, 3), (4096, 4096, 3))
NARROW_PROFILE: Profile = ((1, 1, 3), (1080, 1920, 3), (1080, 1920, 3))
MAX_WIDE_BYTES = 50_000_000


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


class GpuCorrectedFrame(CorrectedFrame):
    """The GPU makes the picture, while the CPU samples and corrects the detector's small input."""

    def __init__(
        self, image_bgr: Pixels, correction: Floats, kernel: CorrectionKernel, engine: Engine
    ) -> None:
        super().__init__(image_bgr, correction, kernel)
        self._engine = engine
        self._pending: PendingTensors | None = None

    def _start(self) -> PendingTensors:
        self._pending = self._pending or self._engine.start(
            frame_bgr=self._image_bgr, correction=self._correction
        )
        return self._pending

    def prefetch_picture(self) -> None:
        self._start()

    def picture_bgr(self) -> Pixels:
        return self._start()()["enhanced_bgr"]


class TensorRtBackend:
    """Owns the GPU's stream and the engines. Unless it `may_build`, it takes only cached ones."""

    name = "tensorrt"

    def __init__(self, threads: int = 0, *, may_build: bool = True) -> None:
        trt = import_tensorrt()
        self._gpu, self._version, self._may_build = Gpu(), str(trt.__version__), may_build
        self._runtime = trt.Runtime(_logger(trt))
        self._kernel = CorrectionKernel(threads)
        self._engines: list[Engine] = []
        log.info("TensorRT found %s.", self._gpu.description)

    def load_detector(self, detector: Detector) -> DetectorNetwork:
        onnx = detector.gpu_graph(MAX_OPSET_OF_8 if self._version.startswith("8.") else math.inf)
        shape = next(iter(detector.gpu_inputs(detector.blank_input()).values())).shape

        def wrap(engine: Engine) -> DetectorNetwork:
            return lambda input_bgr: engine.start(**detector.gpu_inputs(input_bgr))()

        return self._load(onnx, (shape,) * 3, wrap, partial(probe.check_detector, detector))

    def load_image_network(self, enhancer: Model) -> ImageNetwork:
        channels, side = enhancer.card.input_channels, MAX_PICTURE_SIDE_PX
        profile = ((16, 16, channels), (360, 640, channels), (side, side, channels))

        def wrap(engine: Engine) -> ImageNetwork:
            return lambda picture: engine.start(picture=picture)()["enhanced_bgr"]

        check = partial(probe.check_image_network, enhancer)
        return self._load(enhancer.read(PICTURE_GRAPH), profile, wrap, check)

    def load_corrector(self, enhancer: Model) -> Corrector:
        def wrap(engine: Engine) -> Corrector:
            def correct(image_bgr: Pixels, correction: Floats) -> CorrectedFrame:
                # No engine is built during a dive: the CPU corrects a frame that is too large.
                if engine.takes(image_bgr):
                    return GpuCorrectedFrame(image_bgr, correction, self._kernel, engine)
                return CorrectedFrame(image_bgr, correction, self._kernel)

            return correct

        onnx, check = enhancer.read(GPU_GRAPH), partial(probe.check_corrector, enhancer)
        with suppress(EngineRefusedError):
            return self._load(onnx, WIDE_PROFILE, wrap, check, MAX_WIDE_BYTES)
        return self._load(onnx, NARROW_PROFILE, wrap, check)

    def _load(
        self,
        onnx: bytes,
        profile: Profile,
        wrap: Callable[[Engine], Function],
        check: Callable[..., None],
        max_bytes: float = math.inf,
    ) -> Function:
        entry = CacheEntry(onnx, profile, self._version, self._gpu.description)
        if plan := entry.read_plan():
            return wrap(self._open_engine(plan, profile))
        if not self._may_build:
            raise BackendError("The engines are not built. Before the dive, run: uw build-engine")
        log.info("Building an engine. This takes minutes, and happens once.")
        try:
            plan = build_plan(onnx, profile)
            function = wrap(self._open_engine(plan, profile, max_bytes))
            with closing(CpuBackend(exact=True)) as reference:
                check(function, reference)
        except EngineRefusedError as error:
            entry.write_refusal(str(error))
            raise
        entry.write_plan(plan)
        return function

    def _open_engine(self, plan: bytes, profile: Profile, max_bytes: float = math.inf) -> Engine:
        self._engines.append(Engine(self._gpu, self._runtime, plan, profile, max_bytes))
        return self._engines[-1]

    def close(self) -> None:
        self._kernel.close()
        self._gpu.close(*self._engines)


open_backend = TensorRtBackend
