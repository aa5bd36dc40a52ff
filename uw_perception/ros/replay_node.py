"""Publishes a bag, video, folder or the simulated camera, in place of a real one."""

import time
from collections.abc import Iterator

from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from uw_perception.errors import FrameError, InputError
from uw_perception.frames.frame import Frame
from uw_perception.frames.skips import SkippedFrames
from uw_perception.frames.sources import open_source
from uw_perception.parameters import REPLAY
from uw_perception.ros.messages import IMAGE_DEPTH, to_image
from uw_perception.ros.parameters import declare
from uw_perception.ros.spinning import Closing

TICK_S = 0.002
# A pause in the recording that is longer than this is not sat through.
MAX_PAUSE_S = 2.0
# For a new reader to finish connecting, and for the last frame to get through.
SETTLE_S = 1.0


class ReplayNode(Closing, Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("replay")
        self._location, topic, self._loop, rate_hz = (declare(self, name) for name in REPLAY)
        self._source = open_source(self._location or "sim", topic or None)
        self._still_interval_s = 1 / (self._source.rate_hz or rate_hz)
        self._skipped = SkippedFrames()
        self._publisher = self.create_publisher(Image, "image", IMAGE_DEPTH)
        self._due_s = 0.0
        self._script = self._play()
        self.every(TICK_S, self._tick)

    def _tick(self) -> None:
        now_s = time.monotonic()
        if now_s < self._due_s:
            return
        wait_s = next(self._script, None)
        self.finished = wait_s is None
        # Counting from when it was due keeps the rate; after a stall there is no rush to catch up.
        self._due_s = max(self._due_s + (wait_s or 0.0), now_s + (wait_s or 0.0) / 2)

    def _play(self) -> Iterator[float]:
        """Publishes the frames, and yields how long to wait each time."""
        while not self._publisher.get_subscription_count():
            yield 0.05
        yield SETTLE_S
        while True:
            previous = None
            for frame in self._source.frames():
                try:
                    message = to_image(Header(frame_id=frame.frame_id), frame.decode_bgr())
                except FrameError as error:
                    self._skipped.add(error)
                    yield 0.0
                    continue
                yield self._interval_s(previous, frame)
                self._stamp(message.header, frame)
                self._publisher.publish(message)
                previous = frame
            if previous is None:
                raise InputError(f"No frame of {self._location} could be used.")
            if not self._loop:
                break
        yield SETTLE_S

    def _interval_s(self, previous: Frame | None, frame: Frame) -> float:
        times_ns = [f.recorded_ns or f.stamp_ns for f in (previous or frame, frame)]
        if previous is None or times_ns[0] is None or times_ns[1] is None:
            return float(self._still_interval_s)
        return min(max((times_ns[1] - times_ns[0]) / 1e9, 0.0), MAX_PAUSE_S)

    def _stamp(self, header: Header, frame: Frame) -> None:
        """A bag keeps its stamps; other sources have none of their own."""
        if self._source.kind == "bag":
            header.stamp.sec, header.stamp.nanosec = divmod(frame.stamp_ns or 0, 10**9)
        else:
            header.stamp = self.get_clock().now().to_msg()
