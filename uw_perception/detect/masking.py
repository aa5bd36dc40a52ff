"""The part of a camera's view that the vehicle's hull and manipulator take up."""

import cv2
import numpy as np

from uw_perception.common.arrays import Flags, Floats, Pixels

SIDE_PX = 512
MIN_CLEAR_SHARE = 0.5
# A box that comes this near the frame's edge, as a share of the frame, may show only a part.
EDGE_SHARE = 0.005


class Mask:
    """Says which boxes lie on the vehicle itself."""

    def __init__(self, image_bgr: Pixels) -> None:
        """Black where the view is blocked. It is stretched over frames of any size."""
        clear = (image_bgr.max(2) > 127).astype(np.float32)
        self.clear: Floats = cv2.resize(clear, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA)
        self._sums = cv2.integral(self.clear)

    def shows(self, boxes_xyxy: Floats, size_wh: tuple[int, ...]) -> Flags:
        """Whether each box is mostly in the clear."""
        scaled = boxes_xyxy / np.tile(size_wh, 2) * SIDE_PX
        x1, y1 = np.floor(scaled[:, :2]).astype(int).clip(0, SIDE_PX - 1).T
        x2, y2 = np.ceil(scaled[:, 2:]).astype(int).clip(1, SIDE_PX).T
        clear = self._sums[y2, x2] - self._sums[y1, x2] - self._sums[y2, x1] + self._sums[y1, x1]
        shown: Flags = clear >= MIN_CLEAR_SHARE * (x2 - x1) * (y2 - y1)
        return shown


def is_whole(boxes_xyxy: Floats, frame_wh: tuple[int, ...]) -> Flags:
    """Whether each box is clear of the frame's edges."""
    whole: Flags = (np.abs(boxes_xyxy / np.tile(frame_wh, 2) - 0.5) < 0.5 - EDGE_SHARE).all(1)
    return whole
