"""A trained network as ONNX files."""

import io
import warnings

import torch
from torch import Tensor, nn

from uw_perception.enhance.correction import CORRECTION_LENGTH
from uw_perception.enhance.summary import SUMMARY_SHAPE
from uw_perception.runtime.models import CPU_GRAPH, GPU_GRAPH, PICTURE_GRAPH, SSD_OUTPUT, Card
from uw_perception.training import graphs
from uw_perception.training.detector.ssd import Ssd

# The newest that TensorRT 8.6 reads.
OPSET = 17


def export_graphs(net: nn.Module, card: Card) -> dict[str, bytes]:
    """The content of each ONNX file, by name."""
    if card.kind == "water":
        return {}
    width, height = card.input_wh
    if card.is_image_to_image:
        picture = {"picture": torch.zeros(1, 32, 32, card.input_channels, dtype=torch.uint8)}
        return {PICTURE_GRAPH: _to_onnx(graphs.PictureGraph(net), picture, "enhanced_bgr")}
    frame = {"frame_bgr": torch.zeros(1, height, width, 3, dtype=torch.uint8)}
    if isinstance(net, Ssd):
        return {
            name: _to_onnx(graphs.DetectGraph(net, dtype), frame, SSD_OUTPUT, any_size=False)
            for name, dtype in ((CPU_GRAPH, torch.float32), (GPU_GRAPH, torch.float16))
        }
    corrected = {**frame, "correction": torch.zeros(1, CORRECTION_LENGTH)}
    return {
        CPU_GRAPH: _to_onnx(net, {"summary": torch.zeros(1, *SUMMARY_SHAPE)}, "correction"),
        GPU_GRAPH: _to_onnx(graphs.ApplyGraph(), corrected, "enhanced_bgr"),
    }


def _to_onnx(
    graph: nn.Module, inputs: dict[str, Tensor], output: str, any_size: bool = True
) -> bytes:
    frames = [name for name in (*inputs, output) if name.endswith(("_bgr", "picture")) and any_size]
    file = io.BytesIO()
    with warnings.catch_warnings(), torch.no_grad():
        # Tracing warns of each size that it takes as constant, which is what we want of it.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            graph.eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=[output],
            dynamic_axes={name: {1: "height", 2: "width"} for name in frames},
            opset_version=OPSET,
            # The newer exporter starts at opset 18, and writes source paths into the file.
            dynamo=False,
        )
    return file.getvalue()
