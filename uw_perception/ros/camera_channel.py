"""One camera of the perception node: its input, its state and its topics."""

import os
import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
from rclpy.node import Node

from uw_perception.errors import FrameError, PositionError
from uw_perception.frames.frame import Frame
from uw_perception.frames.mask_file import read_mask_bgr
from uw_perception.locating.locator import Located, Locator, LocatorOptions, Observation
from uw_perception.locating.positions import bearings
from uw_perception.parameters import POSITIONS, Values
from uw_perception.pipeline import Pipeline
from uw_perception.ros import publishers
from uw_perception.ros.camera_stats import CameraStats
from uw_perception.ros.frame_input import FrameInput
from uw_perception.ros.messages import to_detection_array
from uw_perception.ros.position_messages import BUILDERS, Placed
from uw_perception.ros.position_queue import PositionQueue, Processed
from uw_perception.ros.rate_limiter import RateLimiter
from uw_perception.ros.sightings import Sightings
from uw_perception.ros.topic_reader import (
    POLL_INTERVAL_S,
    Choice,
    TopicReader,
    camera_info_beside,
    image_choices,
)
from uw_perception.ros.transforms import Transforms
from uw_perception.stream import Stream
from uw_perception.tracking.ids import lasting_ids

INSPECTION_HZ = 2.0
# Less than this is the time in which a reader is discovered.
NOTED_UNCOUNTED_S = 1.0
FIGURES = re.compile(r"-?\b(\d[\d.e+-]*|nan|inf)\b")


class CameraChannel:
    """One camera's way through the node. `process` runs on the worker's thread."""

    def __init__(
        self,
        node: Node,
        name: str,
        values: Values,
        topics: dict[str, Any],
        transforms: Transforms,
        submit: Callable[["CameraChannel", Frame], bool],
    ) -> None:
        self.name, self._values, self._submit = name, values, submit
        prefix, choices = f"{name}/" if name else "", image_choices(node, values["image_topic"])
        self.reader = TopicReader(node, choices, self._receive, values["reliability"])
        info_topic = values["camera_info_topic"] or camera_info_beside(self.reader.topic)
        info_choices = [Choice(info_topic, "sensor_msgs/msg/CameraInfo")]
        self._info_reader = TopicReader(node, info_choices, self._keep_info)
        if self._info_reader.topic == node.resolve_topic_name(f"{prefix}camera_info"):
            topics = {topic: kind for topic, kind in topics.items() if topic != "camera_info"}
        self._publishers = publishers.CameraPublishers(node, prefix, topics, values)

        options = replace(
            LocatorOptions(**{key: values[key] for key in POSITIONS}),
            image_topic=values["camera_topic"],
            camera_info_topic=self._info_reader.topic,
            object_sizes=dict(values["object_sizes"]),
        )
        self._positions = PositionQueue(node, transforms, options, self._publish_positions)
        # What one frame tells alone need not wait for anything.
        alone = replace(options, range_topic="", depth_topic="", target_frame="")
        self._by_sight = Locator(alone, transforms.at)
        self._sightings = Sightings(self._by_sight)

        self._input = FrameInput(values["significant_bits"], self._offer)
        self.stream = Stream(read_mask_bgr(values["mask"]), ids=lasting_ids(_ids_path(node, name)))
        self.stats = CameraStats()
        self._frames, self._inspections = RateLimiter(), RateLimiter()
        self._bearing_fault: str | None = None
        self.read: set[str] = set()
        self.is_needed = self.is_counting = self._has_stamps = False
        self.uncounted_s = 0.0

    @property
    def wants_positions(self) -> bool:
        for_sightings = publishers.SIGHTINGS in self.read and self._positions.has_ranges
        return for_sightings or not self.read.isdisjoint(BUILDERS)

    def poll(self, active: bool, detects: bool, watched: bool) -> None:
        """A camera is read for its outputs and, if /diagnostics is `watched`, for that."""
        self.read = self._publishers.read_topics() if active else set()
        asked = self.read - publishers.ENHANCER_TOPICS.keys() or self._values["always_count"]
        self.is_counting = active and detects and bool(asked or watched)
        if detects and not self.is_counting and self.reader.is_published():
            self.uncounted_s += POLL_INTERVAL_S
        if not self.is_needed:
            self.stats.start_listening()
        self.is_needed = bool(self.read) or self.is_counting or (active and watched)
        if self.reader.poll(self.is_needed):
            self._input.note_gap()
        self._info_reader.poll(not self.read.isdisjoint(publishers.CALIBRATED))
        self._positions.poll(self.wants_positions)
        if "detections" not in self.read:
            self._bearing_fault = None

    def reset(self) -> None:
        self.stream.reset()
        self.uncounted_s = 0.0

    def close(self) -> None:
        self._input.close()

    def _keep_info(self, info: Any) -> None:
        self._positions.info = info

    def _receive(self, message: Any) -> None:
        self.stats.add_received()
        if dropped := self._input.put(message):
            self.stats.dropped += dropped

    def _offer(self, frame: Frame) -> None:
        is_working = self.read or self.is_counting
        rate_hz = self._values["max_rate_hz"] if is_working else INSPECTION_HZ
        if self._frames.admits(time.monotonic(), rate_hz) and self._submit(self, frame):
            self.stats.dropped += 1

    def process(self, pipeline: Pipeline, frame: Frame, arrived_s: float) -> None:
        started_s, stamp_ns = time.monotonic(), frame.stamp_ns or 0
        read = self._publishers.due(self.read, arrived_s)
        if not pipeline.detector:
            # Empty arrays from a node with no detector would read as "nothing there".
            read = read - publishers.DETECTION_TOPICS.keys()
        self._has_stamps |= bool(stamp_ns)
        try:
            image_bgr = frame.decode_bgr()
            if read or self.is_counting:
                result = pipeline.process(
                    image_bgr,
                    # A camera that leaves its stamps at zero still needs smoothing and tracks.
                    stamp_ns / 1e9 if self._has_stamps else arrived_s,
                    stream=self.stream,
                    want_image=not read.isdisjoint(publishers.IMAGES),
                    want_detections=self.is_counting
                    or bool(read - publishers.ENHANCER_TOPICS.keys()),
                )
                seen = Observation(
                    stamp_ns, frame.frame_id, image_bgr.shape[1::-1],
                    result.detections, self._positions.info,
                )  # fmt: skip
                # The small messages go first, so that steering does not wait for pictures.
                if "detections" in read:
                    self._publish_detections(seen)
                if publishers.SIGHTINGS in read or not read.isdisjoint(BUILDERS):
                    confirmed = list(self.stream.confirmed)
                    self._positions.add(Processed(seen, pipeline.classes, confirmed, started_s))
                self._publishers.publish_pictures(read, seen, result.enhanced_bgr, pipeline.classes)
                self.stats.add_done(arrived_s, started_s)
            if self._inspections.admits(arrived_s, INSPECTION_HZ):
                self.stats.inspect(image_bgr, self.stream.mask.clear if self.stream.mask else None)
        # What OpenCV makes of a freak frame is no reason to start the node again.
        except (FrameError, cv2.error) as error:
            self.stats.add_bad(error)

    def _publish_detections(self, seen: Observation) -> None:
        rays = sized = None
        has_sizes = bool(self._values["object_sizes"])
        try:
            if seen.info is not None or has_sizes:
                lens = self._by_sight.lens(seen.info, seen.frame_wh)
                rays = bearings(seen.detections.boxes_xyxy, lens)
                sized = self._by_sight.locate(seen).positions if has_sizes else None
            self._bearing_fault = None
        except PositionError as error:
            self._bearing_fault = f"No bearings. {error}"
        self._publishers.publish("detections", to_detection_array(seen, rays, sized))

    def _publish_positions(self, frame: Processed, located: Located | None) -> None:
        # A frame that cannot be placed gives nothing: an empty list would say "nothing there".
        if located:
            placed = Placed.of(located, frame.seen.stamp_ns, frame.classes)
            for topic in self.read & BUILDERS.keys():
                self._publishers.publish(topic, BUILDERS[topic](placed))
        for message in self._sightings.messages(frame, located):
            self._publishers.publish(publishers.SIGHTINGS, message)

    def silence(self) -> str | None:
        offer, unreadable = self.reader.offer, self.reader.unreadable
        if not (self.is_needed and self.stats.is_silent(has_publisher=offer is not None)):
            return None
        if offer:
            return (
                f"The camera is silent, although {offer.choice.topic} has a publisher. Large "
                "best-effort frames need our config/fastdds.xml in the camera driver too."
            )
        if unreadable:
            return (
                f"{unreadable.topic} is a {unreadable.type_name}; install the ROS package "
                f"{unreadable.type_name.partition('/')[0]} and launch again."
            )
        return f"The camera is silent: nothing publishes images on {self.reader.topic}."

    def warnings(self) -> dict[str, str]:
        """The text of each, by a kind that changes with its cause but not with its figures."""
        found = self.stats.warnings() if self.is_needed else {}
        fault = self._positions.fault or (self._values["object_sizes"] and self._bearing_fault)
        return found | ({FIGURES.sub("", fault): fault} if fault else {})

    def notes(self) -> list[str]:
        """What a reader should know, though the camera is healthy."""
        # Many drivers publish an empty CameraInfo, and not everyone wants bearings.
        notes = [None if self._values["object_sizes"] else self._bearing_fault]
        if self.uncounted_s >= NOTED_UNCOUNTED_S:
            notes.append(
                f"The counts are partial: the camera ran for {self.uncounted_s:.0f} s while "
                "nothing was counted. Set always_count to count with no reader."
            )
        return [note for note in (*notes, self.stream.count_caveat) if note]


def _ids_path(node: Node, camera: str) -> Path:
    home = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser()
    node_name = node.get_fully_qualified_name().strip("/").replace("/", ".")
    return home / "uw_perception" / f"{node_name}.{camera or 'camera'}.ids"
