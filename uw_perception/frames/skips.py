"""A count of the frames that could not be used."""

import logging
import math
import time

log = logging.getLogger(__name__)
MESSAGE_INTERVAL_S = 5.0


class SkippedFrames:
    """A broken camera fails at its frame rate, so only one message in a while names the cause."""

    def __init__(self) -> None:
        self.count = 0
        self._told_at_s = -math.inf

    def add(self, cause: Exception) -> None:
        self.count += 1
        if time.monotonic() - self._told_at_s >= MESSAGE_INTERVAL_S:
            self._told_at_s = time.monotonic()
            log.warning("Skipped a frame (%d so far). %s", self.count, cause)
