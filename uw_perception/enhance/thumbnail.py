"""The thumbnail from which a correction is predicted."""

import cv2

from uw_perception.arrays import Pixels
from uw_perception.enhance.correction import MAP_SIDE

THUMBNAIL_SIDE = 4 * MAP_SIDE
# A frame is sampled at this size and then averaged down: every back end can do both alike, and
# sensor noise is averaged away at a cost that does not grow with the frame.
VIEW_SIDE = 4 * THUMBNAIL_SIDE


def make_thumbnail(image_bgr: Pixels) -> Pixels:
    view_bgr = cv2.resize(image_bgr, (VIEW_SIDE, VIEW_SIDE))
    return cv2.resize(view_bgr, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA)
