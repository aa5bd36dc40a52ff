"""An RT-DETR detector as ultralytics exports it to ONNX."""

from pathlib import Path

import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.detect.detections import best_candidates
from uw_perception.detect.letterbox import Letterbox
from uw_perception.errors import ModelError
from uw_perception.runtime.backend import Tensors
from uw_perception.runtime.detectors.onnx_file import UltralyticsFile
from uw_perception.runtime.detectors.yolo import YoloDetector, corners_xyxy, sorted_candidates
from uw_perception.runtime.models import Card


def is_rtdetr(file: UltralyticsFile) -> bool:
    """Older files name no head, but only deformable attention samples a grid."""
    notes = file.note("head") + file.note("description")
    return "GridSample" in file.operators or "rtdetr" in notes.lower().replace("-", "")


class RtDetrDetector(YoloDetector):
    """It sees the frame stretched over its input, and gives boxes as shares of that."""

    @classmethod
    def open(cls, path: Path, file: UltralyticsFile) -> "RtDetrDetector":
        has_scores, has_class = file.output_is(None, 4 + len(file.classes)), file.output_is(None, 6)
        if not (has_scores or has_class):
            raise ModelError(f"{path} is an RT-DETR whose output does not fit its classes.")
        if has_scores and has_class:
            has_class = _chooses_classes(file)
        card = Card("detector", {"architecture": "rtdetr"}, file.input_wh, file.classes)
        return cls(path, card, file, has_class)

    def letterbox(self, frame_wh: tuple[int, int]) -> Letterbox:
        width, height = self.card.input_wh
        return Letterbox(frame_wh, (width, height), transposed=False)

    def decode(self, outputs: Tensors, letterbox: Letterbox, min_score: float) -> Floats:
        output = next(iter(outputs.values())).astype(np.float32, copy=False)
        rows = (sorted_candidates if self.end_to_end else best_candidates)(output, min_score)
        rows[:, :4] = corners_xyxy(rows) * (letterbox.scaled_wh * 2)
        return rows


def _chooses_classes(file: UltralyticsFile) -> bool:
    """With two classes both heads have six columns. The newer joins boxes, scores and classes."""
    node = file.graph.output(0).get_node()
    while node.get_input_size() and node.get_type_name() != "Concat":
        node = node.input_value(0).get_node()
    return bool(node.get_input_size() == 3)
