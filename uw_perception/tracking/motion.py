"""How the camera's motion has moved the scene since the last frame."""

from typing import NamedTuple

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.tracking.registration import Features, find_features, register

SIDE_PX = 64
WINDOW = cv2.createHanningWindow((SIDE_PX, SIDE_PX), cv2.CV_32F)
# Unrelated or featureless frames stay below this.
MIN_RESPONSE = 0.25
# Phase correlation is quick, but finds only small shifts. Frames further apart need features.
SLOW_PERIOD_S = 0.15


class SceneMotion(NamedTuple):
    """From the last frame to this one."""

    elapsed_s: float  # 0 for a stream's first frame
    frame_wh: tuple[int, ...]
    homography: Floats
    measured: bool  # if not, the last motion is assumed to go on
    is_slow: bool = False  # one late frame among quick ones is not

    @property
    def shift_xy(self) -> Floats:
        """Of the frame's centre."""
        centre = np.divide(self.frame_wh, 2)
        moved: Floats = cv2.perspectiveTransform(centre[None, None], self.homography)[0, 0]
        return moved - centre


class MotionEstimator:
    """Compares each of a stream's frames with the one before."""

    def __init__(self, clear: Floats | None = None) -> None:
        """`clear` is 0 where the vehicle's own parts are, which would hold the estimate at rest."""
        self._clear, self._window = clear, WINDOW
        if clear is not None:
            small = cv2.resize(clear, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
            self._window = WINDOW * cv2.blur(cv2.erode(small, np.ones((7, 7))), (5, 5))
        self._detail: Floats | None = None
        self._features: Features | None = None
        self._first_bgr: Pixels | None = None
        self._px_per_s = np.zeros(2)

    def measure(self, image_bgr: Pixels, elapsed_s: float) -> SceneMotion:
        frame_wh = image_bgr.shape[1::-1]
        view = cv2.resize(image_bgr, (2 * SIDE_PX,) * 2, interpolation=cv2.INTER_NEAREST)
        grey = cv2.pyrDown(cv2.cvtColor(view, cv2.COLOR_BGR2GRAY).astype(np.float32))
        # Lamps and vignetting move with the camera, so only detail is compared.
        last_detail, self._detail = self._detail, (grey - cv2.blur(grey, (9, 9))) * self._window
        if last_detail is None:
            # Only the next frame tells whether this one's features are needed.
            self._first_bgr = image_bgr.copy()
            return SceneMotion(0.0, frame_wh, np.eye(3), False)
        last_features, self._features = self._features, None
        first_bgr, self._first_bgr = self._first_bgr, None
        if elapsed_s > SLOW_PERIOD_S:
            if first_bgr is not None:
                last_features = find_features(first_bgr, self._clear)
            self._features = find_features(image_bgr, self._clear)
        homography, measured = np.eye(3), False
        is_slow = bool(last_features and self._features)
        if last_features and self._features:
            if (found := register(last_features, self._features)) is not None:
                motion = SceneMotion(elapsed_s, frame_wh, found, True, True)
                self._px_per_s = motion.shift_xy / elapsed_s
                return motion
        else:
            shift, response = cv2.phaseCorrelate(last_detail, self._detail)
            if measured := response > MIN_RESPONSE:
                self._px_per_s = np.multiply(shift, frame_wh) / SIDE_PX / elapsed_s
        homography[:2, 2] = self._px_per_s * elapsed_s
        return SceneMotion(elapsed_s, frame_wh, homography, measured, is_slow)
