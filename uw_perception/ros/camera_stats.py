"""One camera's rates and faults, for /diagnostics."""

import time
import zlib
from collections import deque

import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.frames.health import sight_fault
from uw_perception.frames.skips import SkippedFrames

MIN_SILENCE_S = FROZEN_S = 3.0
SILENT_INTERVALS, KEPT_INTERVALS = 3, 8
# Until a camera has shown its rate, it may be a survey camera at 0.2 Hz.
ASSUMED_INTERVAL_S = 5.0
BAD_FRAMES = "bad frames"
WINDOW_S, WINDOW_FRAMES = 5.0, 2000


class CameraStats:
    """Counts one camera's frames, and judges their timing and their pictures."""

    def __init__(self) -> None:
        self.received = self.dropped = 0
        self._heard_at_s, self._is_hearing = time.monotonic(), False
        self._intervals_s: deque[float] = deque(maxlen=KEPT_INTERVALS)
        self.skipped = SkippedFrames()
        self._bad: tuple[float, str] = (-np.inf, "")
        self._sight: str | None = None
        self._picture: tuple[int, float] = (0, 0.0)  # its checksum, and since when
        self._frozen = False
        # When each frame was done, how long that took, and how long after its arrival it was.
        self._done: deque[tuple[float, float, float]] = deque(maxlen=WINDOW_FRAMES)

    def start_listening(self) -> None:
        self._heard_at_s, self._is_hearing = time.monotonic(), False

    def add_received(self) -> None:
        now_s = time.monotonic()
        if self._is_hearing:
            self._intervals_s.append(now_s - self._heard_at_s)
        self._heard_at_s, self._is_hearing = now_s, True
        self.received += 1

    def add_bad(self, error: Exception) -> None:
        self.skipped.add(error)
        self._bad = (time.monotonic(), f"Bad frames are being skipped. {error}")

    def add_done(self, arrived_s: float, started_s: float) -> None:
        now_s = time.monotonic()
        self._done.append((now_s, 1000 * (now_s - started_s), 1000 * (now_s - arrived_s)))

    def inspect(self, image_bgr: Pixels, clear: Floats | None) -> None:
        """A live sensor's noise makes no two frames the same."""
        self._sight, now_s = sight_fault(image_bgr, clear), time.monotonic()
        if (checksum := zlib.crc32(image_bgr[::8].copy().data)) != self._picture[0]:
            self._picture = (checksum, now_s)
        self._frozen = now_s - self._picture[1] > FROZEN_S

    @property
    def silence_limit_s(self) -> float:
        # The second longest: one outage is not the camera's rate, but the pause between bursts is.
        interval_s = min(sorted(self._intervals_s)[-2:], default=ASSUMED_INTERVAL_S)
        return max(MIN_SILENCE_S, SILENT_INTERVALS * interval_s)

    def is_silent(self, has_publisher: bool) -> bool:
        limit_s = self.silence_limit_s if has_publisher else MIN_SILENCE_S
        return time.monotonic() - self._heard_at_s > limit_s

    def warnings(self) -> dict[str, str]:
        """The text of each, by a kind that stays the same while its figures change."""
        # Read once, as the worker's thread may clear it.
        found = {sight: sight} if (sight := self._sight) else {}
        if self._frozen:
            found["frozen"] = "The camera is frozen on one picture."
        if time.monotonic() - self._bad[0] < self.silence_limit_s:
            found[BAD_FRAMES] = self._bad[1]
        return found

    def figures(self) -> dict[str, object]:
        since_s = time.monotonic() - max(WINDOW_S, self.silence_limit_s)
        recent = np.array([row for row in self._done.copy() if row[0] > since_s]).reshape(-1, 3)
        rate_hz = (len(recent) - 1) / np.ptp(recent[:, 0]) if len(recent) > 1 else 0.0
        figures: dict[str, object] = {"rate_hz": f"{rate_hz:.1f}"}
        if len(recent):
            figures["processing_ms"] = f"{np.median(recent[:, 1]):.1f}"
            figures["latency_p95_ms"] = f"{np.percentile(recent[:, 2], 95):.1f}"
        counts = {"received": self.received, "dropped": self.dropped, "bad": self.skipped.count}
        return figures | {f"frames_{name}": count for name, count in counts.items()}
