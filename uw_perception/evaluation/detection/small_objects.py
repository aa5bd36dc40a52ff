"""Objects that the detector cannot see once the frame is shrunk to its input."""

from collections.abc import Sequence

import numpy as np

from uw_perception.common.arrays import Ints
from uw_perception.detect.detections import areas
from uw_perception.evaluation.detection.matching import GroundTruth
from uw_perception.options import OPTIONS

# The side, in the detector's input, under which many objects are missed.
MIN_SIDE_PX = 16


def tiles_needed(truth: GroundTruth, frame_wh: Sequence[int], input_wh: Sequence[int]) -> Ints:
    """For each object. Parts smaller than the input would show nothing more."""
    limits = OPTIONS["tiles"].limits
    assert limits
    shrunk_by = max(a / b for a, b in zip(sorted(frame_wh), sorted(input_wh), strict=True))
    sides_px = np.sqrt(areas(truth.boxes_xyxy[~truth.optional])) / shrunk_by
    most = np.clip(round(shrunk_by), *limits)
    needed: Ints = np.ceil(MIN_SIDE_PX / np.maximum(sides_px, 1)).clip(1, most).astype(np.int64)
    return needed
