"""The check that a newly built engine must pass."""

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import pairwise_iou
from uw_perception.detect.letterbox import Letterbox
from uw_perception.errors import BackendError
from uw_perception.runtime.backend import Backend
from uw_perception.runtime.enhancers import whole_frame_function
from uw_perception.runtime.models import Model
from uw_perception.runtime.predictor import Predictor
from uw_perception.water.camera import SimulatedCamera

PROBE_WH = (1280, 720)
MAX_LEVELS = 2
MIN_IOU = 0.9
MAX_SCORE_GAP = 0.1
CONFIDENT_SCORE = 0.5
# A detector for other classes finds nothing on the probe; its best guesses are compared instead.
MIN_BOXES = 3


def check_agreement(
    backend: Backend, reference: Backend, enhancer: Model | None, detector: Model | None
) -> None:
    frame_bgr = SimulatedCamera(PROBE_WH).view(0.0).image_bgr
    pictures_bgr = []
    correction = None
    if enhancer and not enhancer.card.redraws:
        correction = Predictor(enhancer).predict(frame_bgr)
    for each in (backend, reference):
        each.set_frame(frame_bgr)
        if redraw := whole_frame_function(enhancer, each):
            pictures_bgr.append(redraw(frame_bgr[::4, ::4]))
        elif correction is not None:
            each.set_correction(correction)
            pictures_bgr.append(each.enhanced_bgr())
    if enhancer:
        _check_pixels(*pictures_bgr)
    if detector:
        letterbox = Letterbox.fit(PROBE_WH, detector.card.input_wh)
        found, expected = (each.find_candidates(letterbox, 0.0) for each in (backend, reference))
        _check_boxes(expected, found)
        _check_boxes(found, expected)


def _check_pixels(found_bgr: Pixels, expected_bgr: Pixels) -> None:
    levels = int(cv2.absdiff(found_bgr, expected_bgr).max())
    if levels > MAX_LEVELS:
        raise BackendError(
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
        raise BackendError(
            f"The TensorRT engine was refused: {lone} of {len(confident)} confident boxes differ "
            f"from the CPU's by more than {MIN_IOU} IoU or {MAX_SCORE_GAP} in score."
        )
