"""Gives one camera's detections their positions, for the node and for a survey alike.

Messages are read by their fields, so they may be rclpy's or a bag reader's.
"""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.detect.detections import Detections
from uw_perception.errors import FrameError, PositionError
from uw_perception.frames.encodings import decode_depth
from uw_perception.frames.frame import header_stamp_ns
from uw_perception.locating.lens import Lens, is_rectified
from uw_perception.locating.pose import IDENTITY, Pose, PoseAt
from uw_perception.locating.positions import Plane, Positions, by_depth, by_size, on_seabed

MAX_RANGE_AGE_S, MAX_DEPTH_AGE_S = 1.0, 0.02
KEPT_RANGES, KEPT_DEPTHS = 200, 12
MAX_SHAPE_ERROR = 0.02
# Boxes that tile a frame, as shares of it.
PATCHES_A_SIDE = 6
PATCHES = (
    np.tile([*np.ndindex(PATCHES_A_SIDE, PATCHES_A_SIDE)], 2) + np.array([0, 0, 1, 1])
) / PATCHES_A_SIDE


@dataclass(frozen=True)
class LocatorOptions:
    """The node's parameters of the same names, with the topics as they were resolved."""

    image_topic: str = ""
    camera_info_topic: str = ""
    range_topic: str = ""
    depth_topic: str = ""
    level_frame: str = "odom"
    target_frame: str = ""
    port_index: float = 1.0
    projection: str = "auto"
    object_sizes: Mapping[str, float] = field(default_factory=dict)  # metres, by class


class Observation(NamedTuple):
    """What one frame showed."""

    stamp_ns: int
    frame_id: str
    frame_wh: tuple[int, ...]
    detections: Detections
    info: Any  # the latest CameraInfo, or None


class Located(NamedTuple):
    """A frame's objects in the target frame."""

    frame_id: str
    detections: Detections  # one for each position
    positions: Positions
    camera: Pose
    # Why only objects of known size were placed.
    fault: PositionError | None = None


class Locator:
    """Keeps the latest ranges or depth images, and places each frame's objects by them."""

    def __init__(self, options: LocatorOptions, pose_at: PoseAt) -> None:
        self.options, self._pose_at = options, pose_at
        self._lens: tuple[Any, tuple[int, ...], Lens] | None = None
        self._readings: deque[tuple[int, Any]] = deque(
            maxlen=KEPT_DEPTHS if options.depth_topic else KEPT_RANGES
        )

    def add_reading(self, message: Any, stamp_ns: int | None = None) -> None:
        """A depth Image if there is a depth topic, or else a Range."""
        stamp_ns = header_stamp_ns(message.header) if stamp_ns is None else stamp_ns
        self._readings.append((stamp_ns, message))

    def forget_readings(self) -> None:
        self._readings.clear()

    def lens(self, info: Any, frame_wh: tuple[int, ...]) -> Lens:
        options = self.options
        if info is None:
            raise PositionError(
                "calibration", f"No CameraInfo has come on {options.camera_info_topic}."
            )
        if not ((made := self._lens) and made[0] is info and made[1] == frame_wh):
            rectified = is_rectified(options.image_topic, options.projection)
            lens = Lens.from_info(info, frame_wh, options.port_index, rectified)
            made = self._lens = (info, frame_wh, lens)
        return made[2]

    def locate(self, seen: Observation) -> Located:
        """Raises PositionError if the frame cannot be placed at all."""
        options, found, fault = self.options, seen.detections, None
        ranged = options.depth_topic or options.range_topic
        if not (ranged or options.object_sizes):
            raise PositionError("range", "Set depth_topic, range_topic or object_sizes.")
        lens = self.lens(seen.info, seen.frame_wh)
        if not options.object_sizes:
            positions = self._by_reading(seen, found.boxes_xyxy, lens)
        else:
            known_m = {name.casefold(): size_m for name, size_m in options.object_sizes.items()}
            sizes_m = np.array([known_m.get(label.casefold(), 0.0) for label in found.labels])
            positions = by_size(found.boxes_xyxy, lens, sizes_m, seen.frame_wh)
            # A depth image measures any object, but a gate or a buoy does not lie on the seabed.
            rest = np.flatnonzero((sizes_m == 0) | bool(options.depth_topic))
            try:
                if ranged:
                    measured = self._by_reading(seen, found.boxes_xyxy[rest], lens)
                    measured = replace(measured, indices=rest[measured.indices])
                    positions = measured.filled_from(positions)
            except PositionError as error:
                if not len(positions.indices):
                    raise
                fault = error
        target = options.target_frame or seen.frame_id
        camera = self._pose(target, seen.frame_id, seen.stamp_ns)
        return Located(
            target, found.only(positions.indices), positions.moved(camera), camera, fault
        )

    def seabed(self, seen: Observation) -> Plane | None:
        """In the optical frame: level at the altitude, or else fitted to the depth image."""
        if self.options.depth_topic:
            lens, boxes_xyxy = (
                self.lens(seen.info, seen.frame_wh),
                PATCHES * np.tile(seen.frame_wh, 2),
            )
            points_m = self._by_reading(seen, boxes_xyxy, lens).points_m
            return Plane.fit(points_m) if len(points_m) > PATCHES_A_SIDE else None
        return Plane.level(*self._over_seabed(seen)) if self.options.range_topic else None

    def _pose(self, parent: str, child: str, stamp_ns: int) -> Pose:
        return IDENTITY if parent in ("", child) else self._pose_at(parent, child, stamp_ns)

    def _by_reading(self, seen: Observation, boxes_xyxy: Floats, lens: Lens) -> Positions:
        if self.options.depth_topic:
            return by_depth(boxes_xyxy, lens, *self._depth(seen), seen.frame_wh)
        return on_seabed(boxes_xyxy, lens, *self._over_seabed(seen))

    def _reading(self, stamp_ns: int) -> tuple[int, Any]:
        depth_topic = self.options.depth_topic
        topic = depth_topic or self.options.range_topic
        if not self._readings:
            raise PositionError(
                "depth" if depth_topic else "range", f"Nothing has come on {topic}."
            )
        # Newest first, for drivers that leave every stamp at zero.
        aged: list[tuple[float, tuple[int, Any]]] = [
            ((stamp_ns - reading[0]) / 1e9, reading) for reading in reversed(self._readings)
        ]
        # Whether a later range has come yet is luck, so an earlier one gives repeatable positions.
        earlier = [] if depth_topic else [one for one in aged if 0 <= one[0] <= MAX_RANGE_AGE_S]
        age_s, reading = min(earlier or aged, key=lambda one: abs(one[0]))
        if abs(age_s) > (MAX_DEPTH_AGE_S if depth_topic else MAX_RANGE_AGE_S):
            raise PositionError(
                "depth" if depth_topic else "range",
                f"{topic} is stale: {abs(age_s):.2f} s from the frame.",
            )
        return reading

    def _depth(self, seen: Observation) -> tuple[Floats, float]:
        message, (width, height) = self._reading(seen.stamp_ns)[1], seen.frame_wh
        try:
            depth = decode_depth(message)
        except FrameError as error:
            raise PositionError("depth", str(error)) from error
        if not math.isclose(
            message.width * height, message.height * width, rel_tol=MAX_SHAPE_ERROR
        ):
            raise PositionError(
                "depth",
                f"The {message.width}×{message.height} depth image is not registered to the "
                f"{width}×{height} frame.",
            )
        return depth

    def _over_seabed(self, seen: Observation) -> tuple[Pose, float]:
        """The camera's pose in the level frame, and the seabed's z."""
        sounded_ns, reading = self._reading(seen.stamp_ns)
        if not (reading.min_range < reading.range < (reading.max_range or math.inf)):
            raise PositionError(
                "bottom_lock", f"The altimeter has no bottom lock: it reads {reading.range:g} m."
            )
        frame_id = reading.header.frame_id
        altimeter = self._pose(self.options.level_frame, frame_id, sounded_ns)
        # A Range is measured along its frame's x axis.
        if abs(slope := altimeter.rotation[2, 0]) < 0.5:
            raise PositionError(
                "transform", f"The x axis of '{frame_id}' does not point at the seabed."
            )
        camera = self._pose(self.options.level_frame, seen.frame_id, seen.stamp_ns)
        return camera, float(altimeter.origin_m[2] + reading.range * slope)
