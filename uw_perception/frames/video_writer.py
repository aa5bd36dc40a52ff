"""An MP4 file whose size and rate come from the frames that it is given."""

import statistics
from itertools import pairwise
from pathlib import Path

import cv2

from uw_perception.common.arrays import Pixels
from uw_perception.errors import InputError

STILL_RATE_HZ = 10.0
RATE_RANGE_HZ = (1.0, 240.0)
FRAMES_TO_FIND_RATE = 12


class VideoWriter:
    """A video has one size, so frames of another size than the first are scaled to it."""

    def __init__(self, path: Path, rate_hz: float | None = None) -> None:
        self._path = path
        self._rate_hz = rate_hz
        self._waiting: list[tuple[Pixels, int | None]] = []
        self._writer: cv2.VideoWriter | None = None

    def write(self, image_bgr: Pixels, time_ns: int | None) -> None:
        self._waiting.append((image_bgr, time_ns))
        if self._rate_hz or len(self._waiting) == FRAMES_TO_FIND_RATE:
            self._flush()

    def _flush(self) -> None:
        if self._writer is None:
            self._writer = self._open()
        waiting, self._waiting = self._waiting, []
        for image_bgr, _ in waiting:
            fits = image_bgr.shape[1::-1] == self._size_wh
            self._writer.write(image_bgr if fits else cv2.resize(image_bgr, self._size_wh))

    def _open(self) -> cv2.VideoWriter:
        if not self._rate_hz:
            times_ns = [time_ns for _, time_ns in self._waiting if time_ns is not None]
            rates_hz = [1e9 / (b - a) for a, b in pairwise(times_ns) if b > a] or [STILL_RATE_HZ]
            low, high = RATE_RANGE_HZ
            self._rate_hz = min(max(round(statistics.median(rates_hz), 2), low), high)
        height, width = self._waiting[0][0].shape[:2]
        # The codec halves the colour planes, so it needs even sides.
        self._size_wh = (width + width % 2, height + height % 2)
        # The OpenCV wheels have no H.264 encoder.
        codec = int.from_bytes(b"mp4v", "little")
        writer = cv2.VideoWriter(str(self._path.resolve()), codec, self._rate_hz, self._size_wh)
        if not writer.isOpened():
            raise InputError(f"A video of {width}×{height} cannot be written to {self._path}.")
        return writer

    def close(self) -> None:
        if self._waiting:
            self._flush()
        if self._writer is not None:
            self._writer.release()
