"""How far the camera's motion has shifted the scene, by phase correlation."""

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels

SIDE_PX = 64
WINDOW = cv2.createHanningWindow((SIDE_PX, SIDE_PX), cv2.CV_32F)
# Unrelated or featureless frames stay below this.
MIN_RESPONSE = 0.25


class MotionEstimator:
    def __init__(self, clear: Floats | None = None) -> None:
        """`clear` is 0 where the vehicle's own parts are, which would hold the estimate at rest."""
        self._window = WINDOW
        if clear is not None:
            small = cv2.resize(clear, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
            self._window = WINDOW * cv2.blur(cv2.erode(small, np.ones((7, 7))), (5, 5))
        self.reset()

    def reset(self) -> None:
        self._last: Floats | None = None
        self._px_per_s = np.zeros(2)

    def shift_xy(self, image_bgr: Pixels, elapsed_s: float) -> Floats:
        """In the frame's pixels. When it cannot be measured, the last speed is assumed."""
        view = cv2.resize(image_bgr, (2 * SIDE_PX,) * 2, interpolation=cv2.INTER_NEAREST)
        grey = cv2.pyrDown(cv2.cvtColor(view, cv2.COLOR_BGR2GRAY).astype(np.float32))
        # Lamps and vignetting move with the camera, so only detail is compared.
        detail = (grey - cv2.blur(grey, (9, 9))) * self._window
        if self._last is not None:
            shift, response = cv2.phaseCorrelate(self._last, detail)
            if response > MIN_RESPONSE:
                self._px_per_s = np.multiply(shift, image_bgr.shape[1::-1]) / SIDE_PX / elapsed_s
        self._last = detail
        return self._px_per_s * elapsed_s
