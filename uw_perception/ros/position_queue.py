"""Holds one camera's frames until the range and the transforms for their positions have come."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rclpy.node import Node

from uw_perception.errors import PositionError
from uw_perception.locating.locator import Located, Locator, LocatorOptions, Observation
from uw_perception.ros.spinning import steady_timer
from uw_perception.ros.topic_reader import IMAGE, Choice, TopicReader
from uw_perception.ros.transforms import Transforms
from uw_perception.tracking.tracker import Confirmation

# A frame's transform or depth image may arrive a little after the frame.
PATIENCE_S, RETRY_INTERVAL_S = 0.3, 0.01
READING_DEPTH = 5
# Less than this is two stamps that were swapped, and the transforms still hold.
TIME_JUMP_NS = 5 * 10**8


class Processed(NamedTuple):
    """A frame that has been through the pipeline."""

    seen: Observation
    classes: Sequence[str]
    confirmed: Sequence[Confirmation]
    started_s: float


class PositionQueue:
    """Frames are added by the thread that processes them; all else is the executor's."""

    def __init__(
        self,
        node: Node,
        transforms: Transforms,
        options: LocatorOptions,
        on_done: Callable[[Processed, Located | None], None],
    ) -> None:
        self._on_done = on_done
        self._transforms, self._locator = transforms, Locator(options, transforms.at)
        self._waiting: deque[Processed] = deque()
        self._added = node.create_guard_condition(self._place_waiting)
        self._retry = steady_timer(node, RETRY_INTERVAL_S, self._place_waiting)
        self._is_needed = False
        self.info: Any = None
        self.fault: str | None = None
        choices = [Choice(options.depth_topic, IMAGE, READING_DEPTH)]
        if not options.depth_topic:
            choices = [Choice(options.range_topic, "sensor_msgs/msg/Range", READING_DEPTH)]
        self._reader = TopicReader(node, choices, self._keep) if choices[0].topic else None
        self.has_ranges = bool(self._reader or options.object_sizes)
        self._last_ns = 0

    def _keep(self, reading: object) -> None:
        self._locator.add_reading(reading)

    def add(self, frame: Processed) -> None:
        self._waiting.append(frame)
        self._added.trigger()

    def poll(self, needed: bool) -> None:
        self._is_needed = needed
        if self._reader:
            self._reader.poll(needed)
        if not needed:
            self.fault = None
            self._locator.forget_readings()

    def _place_waiting(self) -> None:
        self._retry.cancel()
        while self._waiting:
            frame, located = self._waiting[0], None
            # The first CameraInfo may come just after its frame.
            seen = frame.seen._replace(info=frame.seen.info or self.info)
            if 0 < seen.stamp_ns < self._last_ns - TIME_JUMP_NS:
                self._transforms.forget()
            self._last_ns = seen.stamp_ns or self._last_ns
            try:
                located = self._locator.locate(seen) if self._is_needed else None
                fault = located and located.fault and f"Only some positions. {located.fault}"
            except PositionError as error:
                fault = f"No positions. {error}"
            if fault and time.monotonic() - frame.started_s < PATIENCE_S:
                self._retry.reset()
                return
            self.fault = fault or None
            self._on_done(self._waiting.popleft(), located)
