"""Signs that a camera cannot be trusted."""

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels

SIDE_PX = 96
# Of the brightest twentieth, so that a lamp's pool in black water is enough.
DARK_LEVEL = 20
# The deviation of detail. The murkiest of DUO's frames, in which urchins still show, have 1.3.
TURBID_LEVELS = 1.0


def sight_fault(image_bgr: Pixels, clear: Floats | None = None) -> str | None:
    """`clear` is 0 over the vehicle's own parts, which are always near enough to look sharp."""
    view_bgr = cv2.resize(image_bgr, (6 * SIDE_PX,) * 2)
    small_bgr = cv2.resize(view_bgr, (SIDE_PX,) * 2, interpolation=cv2.INTER_AREA).astype(
        np.float32
    )
    seen = np.ones((SIDE_PX,) * 2, bool)
    if clear is not None:
        seen = cv2.erode(cv2.resize(clear, seen.shape), np.ones((11, 11))) > 0.5
    if not seen.any():
        return None
    if np.percentile(small_bgr.max(2)[seen], 95) < DARK_LEVEL:
        return "The frames are too dark to trust."
    grey = cv2.cvtColor(small_bgr, cv2.COLOR_BGR2GRAY)
    if (cv2.blur(grey, (2, 2)) - cv2.blur(grey, (10, 10)))[seen].std() < TURBID_LEVELS:
        return "The frames are too turbid to trust, or show only open water."
    return None
