"""One command's results on two machines."""

import cv2
import numpy as np

from support.commands import read_lines


def mean_difference(path_a, path_b):
    return cv2.absdiff(cv2.imread(str(path_a)), cv2.imread(str(path_b))).mean()


def assert_same_detections(folder_a, folder_b):
    """Each confident box is in the other result too, within INT8's noise. Gives their number."""
    count = 0
    for a, b in zip(read_lines(folder_a), read_lines(folder_b), strict=True):
        for one, other in ((a, b), (b, a)):
            for found in (each for each in one["detections"] if each["score"] > 0.6):
                count += 1
                assert any(
                    twin["label"] == found["label"]
                    and abs(twin["score"] - found["score"]) < 0.15
                    and np.allclose(twin["box_xyxy"], found["box_xyxy"], atol=5)
                    for twin in other["detections"]
                ), (found, other)
    return count // 2
