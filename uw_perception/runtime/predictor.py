"""The network that predicts a correction. It is too small to gain from a GPU or from threads."""

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.enhance.summary import summarise
from uw_perception.runtime.models import CPU_GRAPH, Model
from uw_perception.runtime.openvino_graph import OpenVinoGraph


class Predictor:
    def __init__(self, enhancer: Model) -> None:
        # In float32, as bf16's steps would show as flicker.
        self._graph = OpenVinoGraph(enhancer.read(CPU_GRAPH), threads=1)

    def predict(self, image_bgr: Pixels) -> Floats:
        self._graph.input[:] = summarise(image_bgr)
        return self._graph.run().copy()
