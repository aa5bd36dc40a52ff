"""A YOLO detector as ultralytics exports it to ONNX, in colour or grey, with or without NMS."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import best_candidates
from uw_perception.detect.letterbox import Letterbox
from uw_perception.errors import BackendError, ModelError
from uw_perception.runtime.backend import Tensors
from uw_perception.runtime.cpu.graph import OpenVinoGraph, import_openvino
from uw_perception.runtime.detectors.base import Detector
from uw_perception.runtime.detectors.onnx_file import HOW_TO_EXPORT, UltralyticsFile
from uw_perception.runtime.models import Card

PAD_LEVEL = 114


def corners_xyxy(boxes_cxcywh: Floats) -> Floats:
    centres, halves = boxes_cxcywh[:, :2], boxes_cxcywh[:, 2:4] / 2
    return np.hstack([centres - halves, centres + halves])


def sorted_candidates(rows: Floats, min_score: float) -> Floats:
    # Unused rows are zeros.
    rows = rows[rows[:, 4] >= max(min_score, 1e-6)]
    return rows[np.argsort(-rows[:, 4], kind="stable")]


@dataclass(frozen=True)
class YoloDetector(Detector):
    """`folder` is the file. An `end_to_end` one gives a class for each box, not all scores."""

    file: UltralyticsFile
    end_to_end: bool

    @classmethod
    def open(cls, path: Path, file: UltralyticsFile) -> "YoloDetector":
        # Older files have no note of their head, so its shape decides.
        end_to_end = file.output_is(None, 6)
        if not (end_to_end or file.output_is(4 + len(file.classes), None)):
            raise ModelError(
                f"{path} has an output of shape {file.graph.output(0).get_partial_shape()}, which "
                f"does not fit a YOLO or RT-DETR head with {len(file.classes)} classes."
            )
        card = Card("detector", {"architecture": "yolo"}, file.input_wh, file.classes)
        return cls(path, card, file, end_to_end)

    def letterbox(self, frame_wh: tuple[int, int]) -> Letterbox:
        return Letterbox.fit(frame_wh, self.card.input_wh, may_transpose=False)

    def _corner_xy(self, letterbox: Letterbox) -> tuple[int, int]:
        """ultralytics puts the frame in the middle."""
        width, height = letterbox.scaled_wh
        return (self.card.input_wh[0] - width) // 2, (self.card.input_wh[1] - height) // 2

    def paste(self, scaled_bgr: Pixels, letterbox: Letterbox, input_bgr: Pixels) -> None:
        (left, top), (width, height) = self._corner_xy(letterbox), letterbox.scaled_wh
        input_bgr[:] = PAD_LEVEL
        input_bgr[top : top + height, left : left + width] = scaled_bgr

    def decode(self, outputs: Tensors, letterbox: Letterbox, min_score: float) -> Floats:
        output = next(iter(outputs.values())).astype(np.float32, copy=False)
        if self.end_to_end:
            rows = sorted_candidates(output, min_score)
        else:
            rows = best_candidates(output.T, min_score)
            rows[:, :4] = corners_xyxy(rows)
        rows[:, :4] -= self._corner_xy(letterbox) * 2
        return rows

    def cpu_graph(self, threads: int, exact: bool) -> OpenVinoGraph:
        ov = import_openvino()
        steps, colours = ov.preprocess.PrePostProcessor(self.file.graph.clone()), ov.preprocess
        tensor = steps.input().tensor().set_element_type(ov.Type.u8).set_layout(ov.Layout("NHWC"))
        tensor.set_color_format(colours.ColorFormat.BGR)
        steps.input().model().set_layout(ov.Layout("NCHW"))
        wanted = colours.ColorFormat.GRAY if self.file.channels == 1 else colours.ColorFormat.RGB
        steps.input().preprocess().convert_element_type(ov.Type.f32).convert_color(wanted).scale(
            255.0
        )
        steps.output(0).tensor().set_element_type(ov.Type.f32)
        # Its graph holds pixel coordinates, which bf16 would round to 4 pixels.
        return OpenVinoGraph(steps.build(), threads=threads)

    def gpu_graph(self, max_opset: float) -> bytes:
        if "NonMaxSuppression" in self.file.operators:
            raise BackendError(f"For TensorRT, export {self.folder.name} again without nms=True.")
        if self.file.opset > max_opset:
            raise BackendError(
                f"{self.folder.name} has opset {self.file.opset}, which this TensorRT would "
                f"misread; {HOW_TO_EXPORT}"
            )
        return self.file.content

    def gpu_inputs(self, input_bgr: Pixels) -> dict[str, NDArray[Any]]:
        code = cv2.COLOR_BGR2GRAY if self.file.channels == 1 else cv2.COLOR_BGR2RGB
        planes = cv2.dnn.blobFromImage(cv2.cvtColor(input_bgr, code), 1 / 255)[0]
        return {self.file.graph.input(0).any_name: planes}
