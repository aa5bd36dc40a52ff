"""How many bits of a camera's 16-bit frames are used."""

from collections import deque

import numpy as np

from uw_perception.common.arrays import Pixels

SENSOR_BITS = (10, 12, 14, 16)
# Hot pixels do not set the depth, and nor do a few rows that are corrupt or hold counters.
OUTLIER_SHARE, OUTLIER_ROW_SHARE = 0.001, 0.05
SAMPLED_ROWS = 100
# A depth lasts once this many of the recent frames have needed it.
WITNESSES, RECENT_FRAMES = 5, 30


class BitDepthEstimator:
    """The most that the camera has shown, so that a darker frame does not change the scale.

    A frame that needs more is scaled by its own depth, but alone it changes nothing that lasts.
    """

    def __init__(self) -> None:
        self._lasting = SENSOR_BITS[0]
        self._recent: deque[int] = deque(maxlen=RECENT_FRAMES)

    def estimate(self, pixels: Pixels) -> int:
        recent = self._recent
        recent.append(needed := _needed_bits(pixels, self._lasting))
        if len(recent) >= WITNESSES:
            self._lasting = max(self._lasting, sorted(recent)[-WITNESSES])
        # One step up may be a scene that is on the edge, and must not flicker until it is proven.
        usual = max(self._lasting, sorted(recent)[(len(recent) - 1) // 2])
        last_few = list(recent)[-WITNESSES:]
        return max(needed, usual, *(bits for bits in last_few if bits <= usual + 2))


def _needed_bits(pixels: Pixels, at_least: int) -> int:
    # An odd stride meets every colour of a mosaic; alpha says nothing of the sensor.
    sample = np.atleast_3d(pixels)[:: len(pixels) // SAMPLED_ROWS | 1, :, :3]
    outlier_rows = min(max(round(OUTLIER_ROW_SHARE * len(sample)), 1), len(sample) - 1)
    for bits in SENSOR_BITS[SENSOR_BITS.index(at_least) : -1]:
        over_by_row = np.sort(np.count_nonzero(sample >= 1 << bits, axis=(1, 2)))
        if over_by_row[: len(sample) - outlier_rows].sum() <= OUTLIER_SHARE * sample.size:
            return bits
    return SENSOR_BITS[-1]
