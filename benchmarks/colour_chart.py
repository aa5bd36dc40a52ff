"""Colour error on the seven photographs of a ColorChecker by C. Ancuti et al., IEEE TIP 2018."""

import cv2
import numpy as np
from skimage.color import deltaE_ciede2000, rgb2lab

from uw_perception.common.arrays import Floats, Pixels

# The chart's 24 patches in sRGB, as X-Rite gives them, row by row.
CHART_RGB = np.frombuffer(
    bytes.fromhex(
        "735244 c29682 627a9d 576c43 8580b1 67bdaa d67e2c 505ba6 c15a63 5e3c6c 9dbc40 e0a32e "
        "383d96 469449 af363c e7c71f bb5695 0885a1 f3f3f2 c8c8c8 a0a0a0 7a7a79 555555 343434"
    ),
    np.uint8,
).reshape(24, 3)
# Model-labelled centres of the corner patches, clockwise from the top left, at 400×300.
CORNERS_XY = {
    "1": (124, 217, 261, 218, 258, 286, 128, 284),
    "2": (141, 229, 275, 213, 278, 268, 152, 285),
    "3": (126, 192, 268, 193, 260, 256, 130, 256),
    "4": (131, 208, 253, 204, 250, 262, 135, 263),
    "5": (122, 189, 274, 188, 270, 270, 126, 270),
    "6": (138, 178, 287, 181, 281, 254, 140, 249),
    "7": (109, 210, 274, 206, 267, 286, 116, 288),
}
SAMPLE_PX = 11


def patch_centres_xy(name: str, image_bgr: Pixels) -> Floats:
    corners = np.reshape(CORNERS_XY[name], (4, 2)) / (400, 300) * image_bgr.shape[1::-1]
    to_image = cv2.getPerspectiveTransform(
        np.float32([(0, 0), (5, 0), (5, 3), (0, 3)]), np.float32(corners)
    )
    grid = np.float32([(column, row) for row in range(4) for column in range(6)])
    return cv2.perspectiveTransform(grid[None], to_image)[0]


def colour_error(name: str, image_bgr: Pixels) -> float:
    """The mean CIEDE2000 of the patches' median colours."""
    centres = patch_centres_xy(name, image_bgr).tolist()
    patches = [cv2.getRectSubPix(image_bgr, (SAMPLE_PX, SAMPLE_PX), xy) for xy in centres]
    seen_rgb = np.median(patches, (1, 2))[:, ::-1]
    return float(deltaE_ciede2000(rgb2lab(CHART_RGB / 255), rgb2lab(seen_rgb / 255)).mean())
