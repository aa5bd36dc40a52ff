"""The network that predicts a correction. It is too small to gain from a GPU or from threads."""

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.enhance.summary import summarise
from uw_perception.runtime.cpu.graph import OpenVinoGraph
from uw_perception.runtime.models import CPU_GRAPH, Model


class Predictor:
    """Gives each frame's correction, on the CPU whatever the back end."""

    def __init__(self, enhancer: Model) -> None:
        # In float32, as bf16's steps would show as flicker.
        self._graph = OpenVinoGraph(enhancer.read(CPU_GRAPH), threads=1)

    def predict(self, image_bgr: Pixels) -> Floats:
        return self._graph.run(summarise(image_bgr)).copy()
