"""From a detector's name to its family."""

from pathlib import Path

from uw_perception.errors import ModelError
from uw_perception.runtime.detectors.base import Detector
from uw_perception.runtime.detectors.onnx_file import HOW_TO_EXPORT, UltralyticsFile
from uw_perception.runtime.detectors.rtdetr import RtDetrDetector, is_rtdetr
from uw_perception.runtime.detectors.ssd import SsdDetector
from uw_perception.runtime.detectors.yolo import YoloDetector
from uw_perception.runtime.models import ModelChoice, is_none, open_model


def open_detector(choice: ModelChoice) -> Detector | None:
    """A shipped name, a model folder or an ONNX file from ultralytics."""
    if choice is None or is_none(choice):
        return None
    path = Path(choice).expanduser()
    if path.suffix.lower() in (".pt", ".engine") and path.is_file():
        raise ModelError(f"{path} cannot be run; {HOW_TO_EXPORT}")
    if path.suffix.lower() == ".onnx":
        file = UltralyticsFile(path)
        return (RtDetrDetector if is_rtdetr(file) else YoloDetector).open(path, file)
    model = open_model("detector", choice)
    return SsdDetector(model.folder, model.card)
