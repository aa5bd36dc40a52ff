"""A YOLO detector as ultralytics exports it to ONNX, with or without NMS."""

import ast
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import best_candidates
from uw_perception.errors import ModelError
from uw_perception.runtime.backend import DetectorGraph
from uw_perception.runtime.models import Card, Model, ModelChoice, is_none, open_model
from uw_perception.runtime.openvino_graph import import_openvino, shared_core

HOW_TO_EXPORT = "export it with: yolo export model=best.pt format=onnx"
PAD_LEVEL = 114


@dataclass(frozen=True)
class YoloModel(Model):
    """`folder` is the file."""

    def graph(self) -> Any:
        """For OpenVINO, taking uint8 BGR as our own detector does."""
        ov, graph = import_openvino(), read_graph(self.folder)
        graph.reshape([1, 3, *self.card.input_wh[::-1]])
        steps = ov.preprocess.PrePostProcessor(graph)
        tensor = steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        tensor.set_color_format(ov.preprocess.ColorFormat.BGR)
        steps.input().model().set_layout(ov.Layout("NCHW"))
        to_floats = steps.input().preprocess().convert_element_type(ov.Type.f32)
        to_floats.convert_color(ov.preprocess.ColorFormat.RGB).scale(255.0)
        steps.output().tensor().set_element_type(ov.Type.f32)
        return steps.build()

    def find(self, graph: DetectorGraph, scaled_bgr: Pixels, min_score: float) -> Floats:
        """Candidates in the pixels of `scaled_bgr`, which is centred as ultralytics does it."""
        height, width = scaled_bgr.shape[:2]
        left, top = (self.card.input_wh[0] - width) // 2, (self.card.input_wh[1] - height) // 2
        graph.input[:] = PAD_LEVEL
        graph.input[top : top + height, left : left + width] = scaled_bgr
        rows = self._candidates(graph.run(), min_score)
        rows[:, :4] -= (left, top) * 2
        return rows

    def _candidates(self, output: Floats, min_score: float) -> Floats:
        if self.card.network["suppresses"]:
            # Unused rows are zeros.
            rows = output[output[:, 4] >= max(min_score, 1e-6)]
            return rows[np.argsort(-rows[:, 4], kind="stable")]
        centres, halves = output[:2], output[2:4] / 2
        return best_candidates(
            np.vstack([centres - halves, centres + halves, output[4:]]).T, min_score
        )


def open_detector(choice: ModelChoice) -> Model | None:
    """A shipped name, a model folder or a YOLO file."""
    if choice is None or is_none(choice):
        return None
    path = Path(choice).expanduser()
    if path.suffix.lower() in (".pt", ".engine") and path.is_file():
        raise ModelError(f"{path} cannot be run; {HOW_TO_EXPORT}")
    return _open_yolo(path) if path.suffix.lower() == ".onnx" else open_model("detector", choice)


def read_graph(path: Path) -> Any:
    try:
        return shared_core().read_model(path.read_bytes())
    except OSError as error:
        raise ModelError(f"{path} cannot be read ({error.strerror}).") from error
    except RuntimeError as error:
        raise ModelError(f"{path} is not a whole ONNX file; {HOW_TO_EXPORT}") from error


def _open_yolo(path: Path) -> YoloModel:
    graph = read_graph(path)

    def note(key: str) -> str:
        place = ["framework", key]
        return graph.get_rt_info(place).astype(str) if graph.has_rt_info(place) else "None"

    try:
        names, (height, width), options = (
            ast.literal_eval(note(k)) for k in ("names", "imgsz", "args")
        )
        classes = [str(names[index]) for index in range(len(names))]
    except (ValueError, SyntaxError, TypeError, LookupError) as error:
        raise ModelError(
            f"{path} lacks the class names and size that YOLO files hold; {HOW_TO_EXPORT}"
        ) from error
    batch, dimension = graph.input(0).get_partial_shape()[0], import_openvino().Dimension
    if note("task") != "detect" or not batch.compatible(dimension(1)):
        raise ModelError(
            f"{path} is for the task '{note('task')}' in batches of {note('batch')}; "
            "only 'detect' in batches of 1 can be run."
        )
    suppresses = note("end2end") == "True" or bool((options or {}).get("nms"))
    last = graph.output(0).get_partial_shape()[2 if suppresses else 1]
    if not last.compatible(dimension(6 if suppresses else 4 + len(classes))):
        raise ModelError(f"{path} has an output that does not fit its {len(classes)} classes.")
    network = {"architecture": "yolo", "suppresses": suppresses}
    return YoloModel(path, Card("detector", network, [int(width), int(height)], classes))
