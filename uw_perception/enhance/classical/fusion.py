"""C. Ancuti et al., "Enhancing underwater images and videos by fusion", CVPR 2012."""

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.enhance.classical import levels

PYRAMID_LEVELS = 5
EXPOSURE_DEVIATION = 0.25


def enhance(image_bgr: Pixels) -> Pixels:
    balanced = levels.white_balance(image_bgr)
    contrasted = levels.equalise_lightness(balanced)
    first, second = _weight(balanced), _weight(contrasted)
    # The weights sum to one, so only the difference between the inputs needs a pyramid.
    difference = levels.to_unit(contrasted) - levels.to_unit(balanced)
    blended = _blend(difference, second / (first + second), PYRAMID_LEVELS)
    return levels.to_pixels(levels.to_unit(balanced) + blended)


def _weight(image_bgr: Pixels) -> Floats:
    planes = [levels.to_unit(plane) for plane in levels.split_lab(image_bgr)]
    # At this size and no deviation, OpenCV's Gaussian is the paper's [1 4 6 4 1] / 16.
    blurred = [cv2.GaussianBlur(plane, (5, 5), 0) for plane in planes]
    lightness = planes[0]
    weight: Floats = np.abs(cv2.Laplacian(lightness, -1)) + np.square(lightness - blurred[0])
    weight += np.sqrt(sum(np.square(plane - plane.mean()) for plane in blurred))
    weight += np.exp(np.square(lightness - 0.5) / (-2 * EXPOSURE_DEVIATION**2))
    return weight


def _blend(image: Floats, weight: Floats, depth: int) -> Floats:
    """The image's Laplacian pyramid times the weight's Gaussian one, collapsed."""
    if depth == 1:
        return cv2.multiply(image, cv2.merge([weight] * 3))
    coarse, size_wh = cv2.pyrDown(image), weight.shape[::-1]
    detail = _blend(image - cv2.pyrUp(coarse, dstsize=size_wh), weight, 1)
    rest = cv2.pyrUp(_blend(coarse, cv2.pyrDown(weight), depth - 1), dstsize=size_wh)
    return cv2.add(detail, rest)
