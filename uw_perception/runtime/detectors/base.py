"""What a family of detectors must say about itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.letterbox import Letterbox
from uw_perception.runtime.backend import Backend, Tensors
from uw_perception.runtime.cpu.graph import OpenVinoGraph
from uw_perception.runtime.enhanced_frame import EnhancedFrame
from uw_perception.runtime.models import Model

# Gives candidates, and the letterbox in whose pixels they are. Any below the score may be absent.
FindCandidates = Callable[[EnhancedFrame, float], tuple[Floats, Letterbox]]


class Detector(Model, ABC):
    """A detector's files, and how frames go into its network and boxes come out."""

    def load(self, backend: Backend) -> FindCandidates:
        network = backend.load_detector(self)
        input_bgr = self.blank_input()

        def find(frame: EnhancedFrame, min_score: float) -> tuple[Floats, Letterbox]:
            letterbox = self.letterbox(frame.size_wh)
            self.paste(frame.scaled_bgr(letterbox), letterbox, input_bgr)
            return self.decode(network(input_bgr), letterbox, min_score), letterbox

        return find

    def blank_input(self) -> Pixels:
        return np.zeros((*self.card.input_wh[::-1], 3), np.uint8)

    @abstractmethod
    def letterbox(self, frame_wh: tuple[int, int]) -> Letterbox: ...

    def paste(self, scaled_bgr: Pixels, letterbox: Letterbox, input_bgr: Pixels) -> None:
        letterbox.paste(scaled_bgr, input_bgr)

    @abstractmethod
    def decode(self, outputs: Tensors, letterbox: Letterbox, min_score: float) -> Floats:
        """Rows of x1, y1, x2, y2, score and class, best first, from the scaled frame's corner."""

    @abstractmethod
    def cpu_graph(self, threads: int, exact: bool) -> OpenVinoGraph:
        """It takes the uint8 input. If `exact`, it runs in float32."""

    @abstractmethod
    def gpu_graph(self, max_opset: float) -> bytes:
        """An ONNX file, or BackendError if TensorRT cannot be trusted with it."""

    @abstractmethod
    def gpu_inputs(self, input_bgr: Pixels) -> dict[str, NDArray[Any]]:
        """That file's inputs, the image first, without their batch."""
