"""The running node's answers, as a bag recorded them."""

import math
from collections import deque

from uw_perception.detect.detections import Detections
from uw_perception.frames.bags.bag import Bag
from uw_perception.frames.bags.detections import Stamped, read_detections
from uw_perception.frames.frame import Frame

# An answer later than this has a stamp from another clock, such as that of a replayed bag.
MAX_LATENCY_S = 10.0


class RecordedAnswers:
    """Reads the detections alongside the frames, so that memory does not grow with the bag."""

    def __init__(self, bag: Bag, topic: str, frames_are_input: bool) -> None:
        self._unread = read_detections(bag, topic)
        self._frames_are_input = frames_are_input
        self._waiting: deque[Stamped] = deque()

    def measure(self, frame: Frame) -> tuple[Detections, dict[str, float]]:
        """A frame with no answer gets no detections."""
        answer = self._take(frame)
        # Among the node's own images the dropped ones are absent, and zero stamps all look alike.
        row = (
            {"dropped": float(answer is None)} if self._frames_are_input and frame.stamp_ns else {}
        )
        if answer is None:
            return Detections(), row
        for start_ns in (answer.stamp_ns, self._frames_are_input and frame.recorded_ns):
            latency_s = (answer.recorded_ns - (start_ns or math.inf)) / 1e9
            if 0 <= latency_s <= MAX_LATENCY_S:
                row["total_ms"] = 1000 * latency_s
                break
        return answer.detections, row | {"detections": len(answer.detections)}

    def _take(self, frame: Frame) -> Stamped | None:
        waiting, now_ns, reach_ns = self._waiting, frame.recorded_ns or 0, MAX_LATENCY_S * 1e9
        while not (waiting and waiting[-1].recorded_ns > now_ns + reach_ns):
            if (answer := next(self._unread, None)) is None:
                break
            waiting.append(answer)
        while waiting and waiting[0].recorded_ns < now_ns - reach_ns:
            waiting.popleft()
        # A looping bag repeats its stamps, so the nearest in time is the one.
        own = [i for i, answer in enumerate(waiting) if answer.stamp_ns == frame.stamp_ns]
        return (
            waiting[min(own, key=lambda i: abs(waiting[i].recorded_ns - now_ns))] if own else None
        )
