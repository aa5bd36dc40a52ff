"""Publishes a bag, video, folder, network camera or the simulated one, as a ROS camera."""

import heapq
import math
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from operator import attrgetter
from typing import Any, NamedTuple

from rclpy.node import Node
from sensor_msgs.msg import Image

from uw_perception.errors import FrameError, InputError
from uw_perception.frames.bags.bag import BagMessage
from uw_perception.frames.frame import Frame
from uw_perception.frames.locations import redact
from uw_perception.frames.skips import SkippedFrames
from uw_perception.frames.sources import open_source
from uw_perception.parameters import POSITIONS, REPLAY
from uw_perception.ros.messages import IMAGE_DEPTH, to_header, to_image
from uw_perception.ros.parameters import declare, given
from uw_perception.ros.replay_extras import BagExtras, SimulatedExtras
from uw_perception.ros.spinning import Closing
from uw_perception.ros.topic_reader import POLL_INTERVAL_S

# A pause in the recording that is longer than this is not sat through.
MAX_PAUSE_S = 2.0
# For a new reader to finish connecting, and for the last frame to get through.
SETTLE_S = 1.0


class _Picture(NamedTuple):
    recorded_ns: int
    frame: Frame
    message: Image


class ReplayNode(Closing, Node):  # type: ignore[misc]
    """A thread of its own reads the source, waits for each message's time and publishes it."""

    def __init__(self) -> None:
        super().__init__("replay")
        # ROS publishes each parameter's value, so a password must not become one.
        location = str(given(self).get("source") or "sim")
        self._name = declare(self, "source", ignore_override=True, default=redact(location))
        names = (*REPLAY.keys() - {"source"}, *POSITIONS, "significant_bits")
        self._values = values = {name: declare(self, name) for name in names}
        self._stop, self._skipped = threading.Event(), SkippedFrames()
        self._source = source = open_source(
            location, values["source_topic"] or None, values["significant_bits"], stop=self._stop
        )
        self._bag = source.bag and BagExtras(self, values, source.bag, source)
        self._simulated = SimulatedExtras(self, values) if location == "sim" else None
        self._publisher = self.create_publisher(Image, "image", IMAGE_DEPTH)
        self._thread = ThreadPoolExecutor(1)
        self.every(POLL_INTERVAL_S, self._watch)
        self._playing: Future[None] | None = None

    def _watch(self) -> None:
        # Started from here, so that a signal during start-up finds no thread to wait for.
        if self._playing is None:
            self._playing = self._thread.submit(self._relay if self._source.is_live else self._play)
        elif self._playing.done():
            self._playing.result()
            self.finished = True

    def _relay(self) -> None:
        for frame in self._source.frames():
            if self._publisher.get_subscription_count() and (message := self._to_image(frame)):
                self._publisher.publish(message)

    def _play(self) -> None:
        while not (self._publisher.get_subscription_count() or self._stop.wait(POLL_INTERVAL_S)):
            pass
        self._stop.wait(SETTLE_S)
        while not self._stop.is_set():
            self._play_once()
            if not self._values["loop"]:
                break
        self._stop.wait(SETTLE_S)

    def _play_once(self) -> None:
        last_ns, due_s = math.inf, time.monotonic()
        shown_due_s = shown_s = due_s
        extras = self._bag.records() if self._bag else iter(())
        item: Any
        for item in heapq.merge(extras, self._pictures(), key=attrgetter("recorded_ns")):
            due_s += min(max((item.recorded_ns - last_ns) / 1e9, 0.0), MAX_PAUSE_S)
            last_ns = item.recorded_ns
            if isinstance(item, _Picture):
                # Counting from when it was due keeps the rate; after a stall there is no rush.
                shown_due_s = due_s = max(due_s, shown_s + (due_s - shown_due_s) / 2)
            if self._stop.wait(due_s - time.monotonic()):
                return
            if isinstance(item, BagMessage) and self._bag:
                self._bag.publish(item)
            elif isinstance(item, _Picture):
                self._show(item)
                shown_s = time.monotonic()
        self._stop.wait(1 / (self._source.rate_hz or self._values["still_rate_hz"]))

    def _pictures(self) -> Iterator[_Picture]:
        is_empty = True
        for index, frame in enumerate(self._source.frames()):
            if self._stop.is_set():
                return
            time_ns = frame.recorded_ns or frame.stamp_ns
            if time_ns is None:
                time_ns = round(index / self._values["still_rate_hz"] * 1e9)
            if message := self._to_image(frame):
                is_empty = False
                yield _Picture(time_ns, frame, message)
        if is_empty:
            raise InputError(f"No frame of {self._name} could be used.")

    def _to_image(self, frame: Frame) -> Image | None:
        try:
            return to_image(to_header(frame.stamp_ns or 0, frame.frame_id), frame.decode_bgr())
        except FrameError as error:
            self._skipped.add(error)
            return None

    def _show(self, picture: _Picture) -> None:
        # Only a bag has stamps of its own.
        if not self._bag:
            picture.message.header.stamp = self.get_clock().now().to_msg()
        if self._simulated:
            self._simulated.publish(picture.message, picture.recorded_ns / 1e9)
        self._publisher.publish(picture.message)

    def close(self) -> None:
        self._stop.set()
        self._thread.shutdown()
        super().close()
