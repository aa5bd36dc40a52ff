"""The check that a newly built engine must pass."""

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import pairwise_iou
from uw_perception.enhance.waternet_inputs import waternet_inputs
from uw_perception.runtime.backend import Backend, Corrector, DetectorNetwork, ImageNetwork
from uw_perception.runtime.cpu.predictor import Predictor
from uw_perception.runtime.detectors.base import Detector
from uw_perception.runtime.models import Model
from uw_perception.runtime.tensorrt.builder import EngineRefusedError
from uw_perception.water.camera import SimulatedCamera

PROBE_WH = (1280, 720)
MAX_LEVELS = 2
MIN_IOU = 0.9
MAX_SCORE_GAP = 0.1
CONFIDENT_SCORE = 0.5
# A detector for other classes finds nothing on the probe; its best guesses are compared instead.
MIN_BOXES = 3


def _probe_bgr() -> Pixels:
    return SimulatedCamera(PROBE_WH).view(0.0).image_bgr


def check_corrector(enhancer: Model, correct: Corrector, reference: Backend) -> None:
    frame_bgr = _probe_bgr()
    correction = Predictor(enhancer).predict(frame_bgr)
    both = (correct, reference.load_corrector(enhancer))
    _check_pixels(*(each(frame_bgr, correction).picture_bgr() for each in both))


def check_image_network(enhancer: Model, network: ImageNetwork, reference: Backend) -> None:
    # Water-Net's inputs begin with the frame, which is all that the others take.
    picture = waternet_inputs(_probe_bgr()[::4, ::4].copy())[..., : enhancer.card.input_channels]
    _check_pixels(network(picture), reference.load_image_network(enhancer)(picture.copy()))


def check_detector(detector: Detector, network: DetectorNetwork, reference: Backend) -> None:
    letterbox, input_bgr = detector.letterbox(PROBE_WH), detector.blank_input()
    detector.paste(letterbox.scale(_probe_bgr()), letterbox, input_bgr)
    both = (network, reference.load_detector(detector))
    found, expected = (detector.decode(each(input_bgr), letterbox, 0.0) for each in both)
    _check_boxes(expected, found)
    _check_boxes(found, expected)


def _check_pixels(found_bgr: Pixels, expected_bgr: Pixels) -> None:
    levels = int(cv2.absdiff(found_bgr, expected_bgr).max())
    if levels > MAX_LEVELS:
        raise EngineRefusedError(
            f"The TensorRT engine was refused: its pixels differ from the CPU's by {levels} "
            f"levels, and {MAX_LEVELS} are allowed."
        )


def _check_boxes(candidates: Floats, others: Floats) -> None:
    """Each confident candidate needs a twin. Before suppression, no near tie can tip the test."""
    confident = candidates[: max(np.count_nonzero(candidates[:, 4] >= CONFIDENT_SCORE), MIN_BOXES)]
    twins = pairwise_iou(confident[:, :4], others[:, :4]) >= MIN_IOU
    twins &= np.abs(confident[:, 4:5] - others[:, 4]) <= MAX_SCORE_GAP
    twins &= confident[:, 5:] == others[:, 5]
    if lone := np.count_nonzero(~twins.any(1)):
        raise EngineRefusedError(
            f"The TensorRT engine was refused: {lone} of {len(confident)} confident boxes differ "
            f"from the CPU's by more than {MIN_IOU} IoU or {MAX_SCORE_GAP} in score."
        )
