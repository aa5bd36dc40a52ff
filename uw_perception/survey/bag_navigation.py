"""Finds a bag's calibration, transforms, ranges and fixes, and follows them."""

import logging
import re
from array import array
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from uw_perception.errors import FrameError, InputError, PositionError
from uw_perception.frames.bags.bag import Bag
from uw_perception.frames.encodings import DEPTH_ENCODINGS
from uw_perception.frames.frame import Frame, header_stamp_ns
from uw_perception.survey.geography import Georeference
from uw_perception.survey.navigation import Navigation, NavigationChoices, is_fix

log = logging.getLogger(__name__)
INFO, RANGE, IMAGE, FIX = (
    f"sensor_msgs/msg/{name}" for name in ("CameraInfo", "Range", "Image", "NavSatFix")
)
TF, ODOMETRY = "tf2_msgs/msg/TFMessage", "nav_msgs/msg/Odometry"
# By the last part of a frame's name. The Earth's own frame has no vertical axis.
FIXED_FRAME, MOVING_FRAME = re.compile(r"map|odom|world"), re.compile(r"base_|body|earth|ecef")
# The node waits no longer for a transform.
LATE_S = 0.3
FIX_INTERVAL_NS = 200_000_000


def _messages(bag: Bag, *topics: str) -> Iterator[tuple[str, int, Any]]:
    """Those that can be read. A lost one is a gap, which is named where it matters."""
    wanted = [topic for topic in topics if topic]
    return (one for one in bag.read(wanted) if not isinstance(one.message, FrameError))


def _first(bag: Bag, topic: str) -> Any:
    return next((message for _, _, message in _messages(bag, topic)), None)


def _choose(bag: Bag, kind: str, given: str, flag: str, likely: Sequence[str] | None = None) -> str:
    """The given topic, or else the only likely one."""
    topics, name = bag.topics_of(kind), kind.rpartition("/")[2]
    if given:
        if named := [topic for topic in topics if topic.lstrip("/") == given.lstrip("/")]:
            return named[0]
        log.warning(
            "The bag has no %s topic %s; it has: %s. Choose with %s.",
            name, given, ", ".join(topics) or "none", flag,
        )  # fmt: skip
        return ""
    likely = topics if likely is None else likely
    if len(likely) > 1:
        raise InputError(
            f"It has several {name} topics. Choose one of {', '.join(likely)} with {flag}."
        )
    return likely[0] if likely else ""


def _in_frame(bag: Bag, topics: Sequence[str], frame_id: str) -> list[str]:
    firsts = {topic: _first(bag, topic) for topic in topics}
    return [t for t, one in firsts.items() if one and one.header.frame_id.lstrip("/") == frame_id]


def choose_info(bag: Bag, image_topic: str, frame_id: str, given: str) -> str:
    """The one beside the images, or else the one of their frame, or else the only one."""
    topics, folder = bag.topics_of(INFO), image_topic
    while folder := folder.rpartition("/")[0]:
        if (beside := f"{folder}/camera_info") in topics and not given:
            return beside
    likely = _in_frame(bag, topics, frame_id) if len(topics) > 1 else topics
    return _choose(bag, INFO, given, "--camera-info-topic", likely or topics)


def first_info(bag: Bag, topic: str) -> Any:
    return next((_with_lower_case(info) for _, _, info in _messages(bag, topic)), None)


def _with_lower_case(info: Any) -> Any:
    """ROS 1 has the matrices' names in capitals."""
    for name in "dkrp":
        if not hasattr(info, name):
            setattr(info, name, getattr(info, name.upper()))
    return info


class BagNavigation(Navigation):
    """Transforms are read ahead, so it does not matter how late they were recorded."""

    def __init__(
        self, choices: NavigationChoices, bag: Bag, image_topic: str, first: Frame
    ) -> None:
        super().__init__(choices)
        self._bag, given = bag, choices.locator
        self.camera_frame = first.frame_id.lstrip("/")
        info_topic = ""
        if self.info is None:
            info_topic = choose_info(bag, image_topic, self.camera_frame, given.camera_info_topic)
        fix_topic = _choose(bag, FIX, choices.fix_topic, "--fix-topic")
        self._fixes: list[tuple[int, str, float, float]] = []
        # Each change of calibration, with the time of its recording.
        self._infos: deque[tuple[int, Any]] = deque()
        self._read_ahead(info_topic, fix_topic)
        odometry_topic = ""
        if choices.odometry_topic or not self._fixed_frames():
            odometry_topic = _choose(bag, ODOMETRY, choices.odometry_topic, "--odometry-topic")
            self._read_odometry(odometry_topic)
        fixed_frame = self._choose_fixed_frame(given.target_frame.lstrip("/"))
        depth_topic, range_topic = self._choose_ranging(given.depth_topic, given.range_topic)
        lineage = self.tree.lineage(self.camera_frame)
        is_known = self.tree.lineage(given.level_frame)[-1] == lineage[-1] or not given.level_frame
        self._use(
            replace(
                given,
                image_topic=image_topic,
                camera_info_topic=info_topic,
                depth_topic=depth_topic,
                range_topic=range_topic,
                target_frame=fixed_frame,
                level_frame=given.level_frame if is_known or not fixed_frame else fixed_frame,
            )
        )
        self._readings = _messages(bag, depth_topic or range_topic)
        self._read_to_ns = (-1, -1)
        self.sources = {
            "camera": image_topic,
            "calibration": info_topic,
            "tf": ", ".join(bag.topics_of(TF)),
            "odometry": odometry_topic,
            "range": range_topic,
            "depth": depth_topic,
            "fix": fix_topic,
        }
        if self.info is None:
            log.warning("The bag has no CameraInfo; give a calibration with --calibration.")
        if not (depth_topic or range_topic):
            log.warning("The bag has no Range topic, and no depth image that fits the camera.")

    def _read_ahead(self, info_topic: str, fix_topic: str) -> None:
        delays_ns, calibration = array("q"), None
        for topic, recorded_ns, one in _messages(
            self._bag, info_topic, fix_topic, *self._bag.topics_of(TF)
        ):
            if topic == info_topic:
                info = _with_lower_case(one)
                numbers = (info.width, info.height, info.roi, info.binning_x, *info.k, *info.d)
                if numbers != calibration:
                    calibration, self.info = numbers, self.info or info
                    self._infos.append((recorded_ns, info))
            elif topic == fix_topic:
                stamp_ns = header_stamp_ns(one.header) or recorded_ns
                is_new = not self._fixes or abs(stamp_ns - self._fixes[-1][0]) >= FIX_INTERVAL_NS
                if is_new and one.status.status >= 0 and is_fix(one.latitude, one.longitude):
                    self._fixes.append((stamp_ns, one.header.frame_id, one.latitude, one.longitude))
            else:
                for stamped in one.transforms:
                    stamp_ns, pose = (
                        header_stamp_ns(stamped.header) or recorded_ns,
                        stamped.transform,
                    )
                    static = topic.endswith("_static")
                    self._add(
                        stamped, None if static else stamp_ns, pose.rotation, pose.translation
                    )
                if one.transforms and not static:
                    delays_ns.append(recorded_ns - stamp_ns)
        self._tf_delay_ns = float(np.percentile(delays_ns, 90)) if delays_ns else None

    def _add(self, stamped: Any, stamp_ns: int | None, turn: Any, shift: Any) -> None:
        xyzw, origin_m = (turn.x, turn.y, turn.z, turn.w), (shift.x, shift.y, shift.z)
        child = stamped.child_frame_id or "base_link"
        self.tree.add(stamped.header.frame_id, child, stamp_ns, xyzw, origin_m)

    def _read_odometry(self, topic: str) -> None:
        for index, (_, recorded_ns, odometry) in enumerate(_messages(self._bag, topic)):
            if not index:
                self.tree.detach(odometry.child_frame_id)
            stamp_ns, pose = header_stamp_ns(odometry.header) or recorded_ns, odometry.pose.pose
            self._add(odometry, stamp_ns, pose.orientation, pose.position)

    def _fixed_frames(self) -> list[str]:
        """Those above the camera that do not travel with it, the highest last."""
        lineage, fixed, moved = self.tree.lineage(self.camera_frame), [], False
        for child, parent in pairwise(lineage):
            name, moved = parent.rpartition("/")[2].lower(), moved or self.tree.moves(child)
            if FIXED_FRAME.search(name) or (moved and not MOVING_FRAME.match(name)):
                fixed.append(parent)
            elif name.startswith("base_"):
                fixed.clear()
        return fixed

    def _choose_fixed_frame(self, given: str) -> str:
        if not (fixed := self._fixed_frames()):
            log.warning(
                "There is no transform (tf) or odometry from the camera's frame '%s' to a fixed "
                "frame such as odom. It leads only to '%s'.",
                self.camera_frame, self.tree.lineage(self.camera_frame)[-1],
            )  # fmt: skip
            return ""
        # A frame on the vehicle hangs from the camera's lineage below the fixed ones.
        ours = self.tree.lineage(self.camera_frame)
        if given and next((f for f in self.tree.lineage(given) if f in ours), "") not in fixed:
            log.warning("'%s' is no fixed frame of this bag, so '%s' is used.", given, fixed[-1])
            return fixed[-1]
        return given or fixed[-1]

    def _choose_ranging(self, depth_topic: str, range_topic: str) -> tuple[str, str]:
        """One of the two topics. As in the node, a depth image comes first."""
        bag = self._bag
        if depth_topic or not range_topic:
            firsts = {topic: _first(bag, topic) for topic in bag.topics_of(IMAGE)}
            depths = [
                t for t, one in firsts.items() if one and one.encoding.lower() in DEPTH_ENCODINGS
            ]
            registered = _in_frame(bag, depths, self.camera_frame)
            if depth_topic := _choose(bag, IMAGE, depth_topic, "--depth-topic", registered):
                return depth_topic, ""
        ranges = bag.topics_of(RANGE)
        likely = [t for t in ranges if len(ranges) == 1 or not self._looks_sideways(t)]
        return "", _choose(bag, RANGE, range_topic, "--range-topic", likely or ranges)

    def _looks_sideways(self, topic: str) -> bool:
        """As an obstacle sonar does, in the frame that carries both it and the camera."""
        if first := _first(self._bag, topic):
            carriers = self.tree.lineage(first.header.frame_id)[1:]
            for carrier in (frame for frame in carriers if "base_" in frame):
                with suppress(PositionError):
                    pose = self.tree.at(
                        carrier, first.header.frame_id, header_stamp_ns(first.header)
                    )
                    return bool(abs(pose.rotation[2, 0]) < 0.5)
        return False

    def advance(self, frame: Frame) -> int | None:
        stamp_ns, recorded_ns = frame.time_ns or 0, frame.recorded_ns or 0
        if self._tf_delay_ns is not None:
            if (late_s := (self._tf_delay_ns - (recorded_ns - stamp_ns)) / 1e9) > LATE_S:
                log.warning(
                    "The transforms (tf) came up to %.1f s later than the frames. They are used at "
                    "their stamps here, but the node waits only %g s for them.", late_s, LATE_S,
                )  # fmt: skip
            self._tf_delay_ns = None
        while self._infos and self._infos[0][0] <= recorded_ns:
            self.info = self._infos.popleft()[1]
        # Up to the first that lies after the frame by both clocks, as a stamp may be wild.
        while self._read_to_ns[0] <= stamp_ns or self._read_to_ns[1] <= recorded_ns:
            if (one := next(self._readings, None)) is None:
                break
            _, read_ns, reading = one
            self._read_to_ns = (header_stamp_ns(reading.header) or read_ns, read_ns)
            self.locator.add_reading(reading, self._read_to_ns[0])
        return stamp_ns

    def georeference(self, z_up: bool) -> Georeference | None:
        root, pairs = self.tree.lineage(self.camera_frame)[-1], []
        for stamp_ns, frame_id, *place_deg in self._fixes:
            receiver = frame_id if self.tree.lineage(frame_id)[-1] == root else self.camera_frame
            with suppress(PositionError):
                pose = self.tree.at(self.fixed_frame, receiver, stamp_ns)
                pairs.append((*pose.origin_m, *place_deg))
        if not pairs:
            if topic := self.sources["fix"]:
                log.warning("%s has no fix at a time when the vehicle's pose is known.", topic)
            return None
        return Georeference.fit(np.array(pairs)[:, :3], np.array(pairs)[:, 3:], z_up)
