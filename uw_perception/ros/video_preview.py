"""The preview as H.264, at its bit rate whatever the rate of its frames."""

from collections import deque
from typing import Any

from uw_perception.common.arrays import Pixels

# The encoder shares the bits out by the frame rate, which is measured over this many frames.
WINDOW_FRAMES, FIRST_RATE_HZ = 16, 30.0
# A new encoder costs a key frame, so the rate may stray by this share.
RATE_TOLERANCE = 0.25


class VideoPreview:
    """One Annex B packet for each picture, and a key frame for each new viewer."""

    def __init__(self) -> None:
        self._encoder: Any = None
        self._times_s: deque[float] = deque(maxlen=WINDOW_FRAMES)
        self._viewers = 0

    def encode(
        self, image_bgr: Pixels, now_s: float, bit_rate: int, max_rate_hz: float, viewers: int
    ) -> bytes:
        # Imported here, so that a node whose video nobody watches does not load FFmpeg.
        from uw_perception.frames.video.encoder import H264Encoder

        has_new_viewer, self._viewers = viewers > self._viewers, viewers
        if has_new_viewer:
            self._times_s.clear()
        self._times_s.append(now_s)
        encoder = self._encoder
        rate_hz = encoder.rate_hz if encoder else min(max_rate_hz or FIRST_RATE_HZ, FIRST_RATE_HZ)
        if len(self._times_s) == WINDOW_FRAMES:
            measured_hz = (WINDOW_FRAMES - 1) / (now_s - self._times_s[0])
            rate_hz = measured_hz if abs(measured_hz / rate_hz - 1) > RATE_TOLERANCE else rate_hz
        rate_hz = max(rate_hz, 1.0)
        if not encoder or (encoder.bit_rate, encoder.rate_hz) != (bit_rate, rate_hz):
            self._encoder = H264Encoder(bit_rate, rate_hz)
        data: bytes = self._encoder.encode(image_bgr, key_frame=has_new_viewer)
        return data

    def note_unwatched(self) -> None:
        self._viewers = 0
