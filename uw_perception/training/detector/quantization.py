"""The CPU graph in INT8, with Q/DQ nodes whose ranges are measured on real frames."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization

from uw_perception.common.arrays import Pixels
from uw_perception.detect.letterbox import Letterbox

CALIBRATION_FRAMES = 48


class _Frames(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, frames_bgr: Sequence[Pixels], input_wh: Sequence[int]) -> None:
        self._frames_bgr, self._input_wh = iter(frames_bgr), input_wh

    def get_next(self) -> dict[str, Pixels] | None:
        if (frame_bgr := next(self._frames_bgr, None)) is None:
            return None
        letterbox = Letterbox.fit((frame_bgr.shape[1], frame_bgr.shape[0]), self._input_wh)
        input_bgr = np.empty((*self._input_wh[::-1], 3), np.uint8)
        letterbox.paste(letterbox.scale(frame_bgr), input_bgr)
        return {"frame_bgr": input_bgr[None]}


def quantize(cpu_graph: bytes, frames_bgr: Sequence[Pixels], input_wh: Sequence[int]) -> bytes:
    model = onnx.load_from_string(cpu_graph)
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    network = [node.name for node in model.graph.node if node.name.startswith("/maps/")]
    options = {
        # The frame's levels need no rounding. At a scale of just 1, OpenVINO stays in floats.
        "TensorQuantOverrides": {
            convolutions[0].input[0]: [{"rmin": np.float32(0), "rmax": np.float32(255.03)}]
        },
        # The mean of the frames' extremes, so that one odd frame does not set the range.
        "CalibMovingAverage": True,
    }
    with tempfile.TemporaryDirectory() as folder:
        logging.disable(logging.WARNING)
        try:
            quantization.quantize_static(
                model,
                path := Path(folder, "int8.onnx"),
                _Frames(frames_bgr, input_wh),
                op_types_to_quantize=["Conv", "Relu", "Add", "Resize"],
                nodes_to_quantize=network,
                per_channel=True,
                # Without VNNI, sums of full 8-bit products overflow.
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                extra_options=options,
            )
        finally:
            logging.disable(logging.NOTSET)
        return path.read_bytes()
