"""The CPU back end: OpenVINO for the networks, and our own kernel for the correction."""

from functools import partial

from uw_perception.enhance.kernel import CorrectionKernel
from uw_perception.runtime.backend import Corrector, DetectorNetwork, ImageNetwork
from uw_perception.runtime.cpu.graph import OpenVinoGraph
from uw_perception.runtime.detectors.base import Detector
from uw_perception.runtime.enhanced_frame import CorrectedFrame
from uw_perception.runtime.models import PICTURE_GRAPH, Model


class CpuBackend:
    """Runs anywhere. If `exact`, everything runs in float32, as a reference for other back ends."""

    name = "cpu"

    def __init__(self, threads: int = 0, *, exact: bool = False) -> None:
        self._threads, self._exact = threads, exact
        self._kernel = CorrectionKernel(threads)

    def load_detector(self, detector: Detector) -> DetectorNetwork:
        graph = detector.cpu_graph(self._threads, self._exact)
        return lambda input_bgr: {graph.output_name: graph.run(input_bgr)}

    def load_image_network(self, enhancer: Model) -> ImageNetwork:
        onnx = enhancer.read(PICTURE_GRAPH)
        graph = OpenVinoGraph(onnx, allow_bf16=not self._exact, threads=self._threads)
        return lambda picture: graph.run(picture).copy()

    def load_corrector(self, enhancer: Model) -> Corrector:
        return partial(CorrectedFrame, kernel=self._kernel)

    def close(self) -> None:
        self._kernel.close()


open_backend = CpuBackend
