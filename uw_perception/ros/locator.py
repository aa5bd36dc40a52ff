"""Holds one camera's frames until the range and the transforms for their positions have come."""

import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from geometry_msgs.msg import Quaternion
from rclpy.node import Node
from sensor_msgs.msg import Image, Range
from std_msgs.msg import Header

from uw_perception.detect.detections import Detections
from uw_perception.errors import PositionError
from uw_perception.frames.frame import header_stamp_ns
from uw_perception.locating.locator import Locator, LocatorOptions, Observation
from uw_perception.ros.links import Link
from uw_perception.ros.position_messages import Placed
from uw_perception.ros.settings import Values
from uw_perception.ros.transforms import Transforms

# A frame's transform or depth image may arrive a little after the frame.
PATIENCE_S = 0.3
MAX_WAITING = 64


class Sighting(NamedTuple):
    header: Header
    frame_wh: tuple[int, ...]
    detections: Detections
    classes: Sequence[str]
    info: Any
    seen_at_s: float


class PositionQueue:
    def __init__(
        self, node: Node, transforms: Transforms, values: Values, image_topic: str, info_topic: str
    ) -> None:
        self._transforms = transforms
        # Frames are added by the thread that processes them; all else is the executor's.
        self.waiting: deque[Sighting] = deque(maxlen=MAX_WAITING)
        self.fault: str | None = None
        names = ("range_topic", "depth_topic", "level_frame", "target_frame", "port_index")
        options = LocatorOptions(image_topic, info_topic, **{name: values[name] for name in names})
        self._locator = Locator(options, transforms.at)
        topic, kind = (
            (options.depth_topic, Image) if options.depth_topic else (options.range_topic, Range)
        )
        self._link = Link(node, [(topic, kind)], self._keep, depth=5) if topic else None
        self._last_ns = 0

    def _keep(self, reading: Any) -> None:
        self._locator.add_reading(reading)

    def poll(self, needed: bool) -> None:
        if self._link:
            self._link.poll(needed)
        if not needed:
            self.fault = None
            self._locator.forget_readings()

    def take_placed(self) -> list[Placed]:
        """A frame that cannot be placed gives nothing: an empty list would say "nothing there"."""
        placed = []
        while self.waiting:
            sighting = self.waiting.popleft()
            if (stamp_ns := header_stamp_ns(sighting.header)) < self._last_ns:
                self._transforms.forget()
            self._last_ns = stamp_ns
            try:
                placed.append(self._place(sighting))
                self.fault = None
            except PositionError as error:
                if time.monotonic() - sighting.seen_at_s < PATIENCE_S:
                    self.waiting.appendleft(sighting)
                    break
                self.fault = f"No positions. {error}"
        return placed

    def _place(self, sighting: Sighting) -> Placed:
        header, frame_wh, found, classes, info, _ = sighting
        located = self._locator.locate(
            Observation(header_stamp_ns(header), header.frame_id, frame_wh, found, info)
        )
        x, y, z, w = located.camera.quaternion_xyzw
        return Placed(
            Header(stamp=header.stamp, frame_id=located.frame_id),
            located.detections,
            located.positions,
            Quaternion(x=x, y=y, z=z, w=w),
            classes,
        )
