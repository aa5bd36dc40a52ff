"""Gives one camera's detections their positions, once the range and attitude for them are in."""

import math
import time
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from rclpy.node import Node
from sensor_msgs.msg import Image, Range
from std_msgs.msg import Header

from uw_perception.detect.detections import Detections
from uw_perception.errors import FrameError, PositionError
from uw_perception.frames.encodings import decode_depth
from uw_perception.frames.frame import header_stamp_ns
from uw_perception.locating.lens import Lens
from uw_perception.locating.positions import Positions, by_depth, on_seabed
from uw_perception.ros.links import Link
from uw_perception.ros.position_messages import Placed
from uw_perception.ros.settings import Values
from uw_perception.ros.transforms import Transforms, to_pose

# A frame's transform or depth image may arrive a little after the frame.
PATIENCE_S = 0.3
MAX_RANGE_AGE_S, MAX_DEPTH_AGE_S = 1.0, 0.02
KEPT_RANGES, KEPT_DEPTHS, MAX_WAITING = 50, 12, 64
MAX_SHAPE_ERROR = 0.02


class Sighting(NamedTuple):
    header: Header
    frame_wh: tuple[int, ...]
    detections: Detections
    classes: Sequence[str]
    info: Any
    seen_at_s: float


class Locator:
    def __init__(self, node: Node, transforms: Transforms, values: Values, info_topic: str) -> None:
        self._transforms, self._values, self._info_topic = transforms, values, info_topic
        # Frames are added by the thread that processes them; all else is the executor's.
        self.waiting: deque[Sighting] = deque(maxlen=MAX_WAITING)
        self.fault: str | None = None
        self._readings: deque[Any] = deque(
            maxlen=KEPT_DEPTHS if values["depth_topic"] else KEPT_RANGES
        )
        topic, kind = (
            (values["depth_topic"], Image)
            if values["depth_topic"]
            else (values["range_topic"], Range)
        )
        self._link = Link(node, [(topic, kind)], self._keep, depth=5) if topic else None
        self._last_ns = 0

    def _keep(self, reading: Any) -> None:
        self._readings.append(reading)

    def poll(self, needed: bool) -> None:
        if self._link:
            self._link.poll(needed)
        if not needed:
            self.fault = None
            self._readings.clear()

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
            except (PositionError, FrameError) as error:
                if time.monotonic() - sighting.seen_at_s < PATIENCE_S:
                    self.waiting.appendleft(sighting)
                    break
                self.fault = f"No positions. {error}"
        return placed

    def _place(self, sighting: Sighting) -> Placed:
        if not self._link:
            raise PositionError("Set depth_topic or range_topic.")
        if sighting.info is None:
            raise PositionError(f"No CameraInfo has come on {self._info_topic}.")
        lens = Lens.from_info(sighting.info, sighting.frame_wh, self._values["port_index"])
        locate = self._by_depth if self._values["depth_topic"] else self._by_altimeter
        positions, header = locate(sighting, lens), sighting.header
        target = self._values["target_frame"] or header.frame_id
        transform = self._transforms.at(target, header)
        return Placed(
            Header(stamp=header.stamp, frame_id=target),
            sighting.detections.only(positions.indices),
            positions.moved(to_pose(transform)),
            transform.rotation,
            sighting.classes,
        )

    def _nearest(self, readings: Sequence[Any], header: Header, max_age_s: float) -> Any:
        assert self._link
        if not readings:
            raise PositionError(f"Nothing has come on {self._link.topic}.")
        ages_s = [abs(header_stamp_ns(r.header) - header_stamp_ns(header)) / 1e9 for r in readings]
        if min(ages_s) > max_age_s:
            raise PositionError(f"{self._link.topic} is stale: {min(ages_s):.2f} s from the frame.")
        # The latest of equals, for drivers that leave every stamp at zero.
        return readings[len(ages_s) - 1 - ages_s[::-1].index(min(ages_s))]

    def _by_depth(self, sighting: Sighting, lens: Lens) -> Positions:
        message = self._nearest(self._readings, sighting.header, MAX_DEPTH_AGE_S)
        depth, unit_m = decode_depth(message)
        width, height = sighting.frame_wh
        if not math.isclose(
            message.width * height, message.height * width, rel_tol=MAX_SHAPE_ERROR
        ):
            raise PositionError(
                f"The {message.width}×{message.height} depth image is not registered to the "
                f"{width}×{height} frame."
            )
        return by_depth(sighting.detections.boxes_xyxy, lens, depth, unit_m, sighting.frame_wh)

    def _by_altimeter(self, sighting: Sighting, lens: Lens) -> Positions:
        reading = self._nearest(self._readings, sighting.header, MAX_RANGE_AGE_S)
        if not (reading.min_range < reading.range < (reading.max_range or math.inf)):
            raise PositionError(f"The altimeter has no bottom lock: it reads {reading.range:g} m.")
        level = self._values["level_frame"]
        altimeter, camera = (
            to_pose(self._transforms.at(level, h)) for h in (reading.header, sighting.header)
        )
        # A Range is measured along its frame's x axis.
        if abs(slope := altimeter.rotation[2, 0]) < 0.5:
            raise PositionError(
                f"The x axis of '{reading.header.frame_id}' does not point at the seabed."
            )
        seabed_z_m = altimeter.origin_m[2] + reading.range * slope
        return on_seabed(sighting.detections.boxes_xyxy, lens, camera, seabed_z_m)
