"""What Water-Net is given, in training and at run time."""

import cv2

from uw_perception.common.arrays import Pixels
from uw_perception.enhance.classical import levels

GAMMA = 0.7


def waternet_inputs(image_bgr: Pixels) -> Pixels:
    """H×W×12: the frame, then its white-balanced, equalised and gamma-corrected copies."""
    brightened = levels.through_tables(image_bgr, [255 * (levels.LEVELS / 255) ** GAMMA] * 3)
    copies = (levels.white_balance(image_bgr), levels.equalise_lightness(image_bgr), brightened)
    return cv2.merge([image_bgr, *copies])
