"""A YOLO file on TensorRT. It takes no whole frames, so the CPU enhances and letterboxes."""

from typing import Any

import cv2
import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.errors import BackendError
from uw_perception.runtime.backend import DetectorGraph
from uw_perception.runtime.cpu import CpuBackend
from uw_perception.runtime.models import Model
from uw_perception.runtime.tensorrt.cuda import Buffer, Gpu
from uw_perception.runtime.tensorrt.engine import Engine
from uw_perception.runtime.yolo import YoloModel, read_graph


def check_runs_on_tensorrt(detector: YoloModel) -> None:
    graph = read_graph(detector.folder)
    has_nms = any(node.get_type_name() == "NonMaxSuppression" for node in graph.get_ops())
    if has_nms or graph.input(0).get_partial_shape().is_dynamic:
        raise BackendError(
            f"For TensorRT, export {detector.folder.name} again without nms=True or dynamic=True."
        )


class _YoloEngine:
    def __init__(self, gpu: Gpu, engines: dict[str, Engine], detector: Model) -> None:
        self._engines = engines
        graph = read_graph(detector.folder)
        ports: list[Any] = [graph.input(0), graph.output(0)]
        self.buffers = {
            port.any_name: Buffer(gpu, tuple(port.shape), port.element_type.to_dtype())
            for port in ports
        }
        self.input = np.empty((*detector.card.input_wh[::-1], 3), np.uint8)

    def run(self) -> Floats:
        planes, output = self.buffers.values()
        planes.upload(cv2.dnn.blobFromImage(self.input, 1 / 255, swapRB=True))
        self._engines["yolo"].enqueue(**self.buffers)
        return output.download().astype(np.float32, copy=False)


class YoloBackend(CpuBackend):
    """Owns the GPU's stream and the engine "yolo"."""

    name = "tensorrt"

    def __init__(
        self,
        gpu: Gpu,
        engines: dict[str, Engine],
        enhancer: Model | None,
        detector: YoloModel,
        threads: int,
    ) -> None:
        self._gpu, self._engines = gpu, engines
        self._yolo = _YoloEngine(gpu, engines, detector)
        super().__init__(enhancer, detector, threads)

    def _open_detector(self, detector: Model, threads: int, exact: bool) -> DetectorGraph:
        return self._yolo

    def close(self) -> None:
        super().close()
        self._gpu.close(*self._engines.values(), *self._yolo.buffers.values())
