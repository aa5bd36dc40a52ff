"""Our own detector, from a model folder."""

import platform
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import score_logits
from uw_perception.detect.letterbox import Letterbox
from uw_perception.errors import ModelError
from uw_perception.runtime.backend import Tensors
from uw_perception.runtime.cpu.graph import OpenVinoGraph
from uw_perception.runtime.detectors.base import Detector
from uw_perception.runtime.models import CPU_GRAPH, GPU_GRAPH, INT8_GRAPH, SSD_OUTPUT


class SsdDetector(Detector):
    """The SSD. A GPU graph of version 0.1 also takes a placement, and decodes its own boxes."""

    def letterbox(self, frame_wh: tuple[int, int]) -> Letterbox:
        return Letterbox.fit(frame_wh, self.card.input_wh)

    def decode(self, outputs: Tensors, letterbox: Letterbox, min_score: float) -> Floats:
        if "candidates" in outputs:
            return outputs["candidates"]
        return score_logits(outputs[SSD_OUTPUT], min_score)

    def cpu_graph(self, threads: int, exact: bool) -> OpenVinoGraph:
        # On ARM, OpenVINO only simulates INT8.
        in_int8 = not exact and INT8_GRAPH in self.card.sha256 and platform.machine() == "x86_64"
        onnx = self.read(INT8_GRAPH if in_int8 else CPU_GRAPH)
        graph = OpenVinoGraph(onnx, allow_bf16=not (exact or in_int8), threads=threads)
        if graph.input_shape != self.blank_input().shape or graph.output_name != SSD_OUTPUT:
            raise ModelError(
                f"The graphs in {self.folder} do not fit the card's 'input_wh' or this "
                f"version; run `uw export {self.folder} --calibrate FOOTAGE`."
            )
        return graph

    def gpu_graph(self, max_opset: float) -> bytes:
        return self.read(GPU_GRAPH)

    def gpu_inputs(self, input_bgr: Pixels) -> dict[str, NDArray[Any]]:
        return {"frame_bgr": input_bgr, "placement": np.array([*self.card.input_wh, 0])}
