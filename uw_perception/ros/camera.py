"""One camera of the perception node: its input, its state and its topics."""

import time
from collections.abc import Callable
from typing import Any

import cv2
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo

from uw_perception.errors import FrameError
from uw_perception.frames.encodings import Decoder
from uw_perception.frames.frame import header_stamp_ns
from uw_perception.frames.mask_file import read_mask_bgr
from uw_perception.pipeline import Pipeline
from uw_perception.ros import outputs
from uw_perception.ros.camera_stats import CameraStats
from uw_perception.ros.links import Link, image_choices
from uw_perception.ros.locator import PositionQueue, Sighting
from uw_perception.ros.position_messages import BUILDERS
from uw_perception.ros.rate_limiter import RateLimiter
from uw_perception.ros.settings import Values
from uw_perception.ros.transforms import Transforms
from uw_perception.stream import Stream

INSPECTION_HZ = 2.0


class Camera:
    """`process` runs on the worker's thread, and the rest on the executor's."""

    def __init__(
        self,
        node: Node,
        name: str,
        values: Values,
        topics: dict[str, Any],
        transforms: Transforms,
        submit: Callable[["Camera", Any], bool],
    ) -> None:
        self.name, self._values, self._submit = name, values, submit
        prefix = f"{name}/" if name else ""
        self.link = Link(
            node, image_choices(node, values["image_topic"]), self._receive, values["reliability"]
        )
        beside = self.link.topic.removesuffix("/compressed").rpartition("/")[0]
        info_topic = values["camera_info_topic"] or f"{beside}/camera_info"
        self._info_link = Link(node, [(info_topic, CameraInfo)], self._keep_info)
        if self._info_link.topic == node.resolve_topic_name(f"{prefix}camera_info"):
            topics = {topic: kind for topic, kind in topics.items() if topic != "camera_info"}
        self._outputs = outputs.Outputs(node, prefix, topics)
        self._locator = PositionQueue(
            node, transforms, values, self.link.topic, self._info_link.topic
        )
        self._decoder = Decoder(values["significant_bits"])
        self.stream = Stream(read_mask_bgr(values["mask"]))
        self.vitals = CameraStats()
        self._pace, self._previews, self._inspections = RateLimiter(), RateLimiter(), RateLimiter()
        self._info: Any = None
        self.read: set[str] = set()
        self.is_needed = False

    @property
    def wants_positions(self) -> bool:
        return bool(self.read & BUILDERS.keys())

    def poll(self, active: bool, watched: bool) -> None:
        """A camera is read for its outputs or, if /diagnostics is `watched`, for its health."""
        self.read = self._outputs.read_topics() if active else set()
        if not self.is_needed:
            self.vitals.heard_at_s = time.monotonic()
        self.is_needed = bool(self.read) or (active and watched)
        self.link.poll(self.is_needed)
        self._info_link.poll(self.wants_positions or "camera_info" in self.read)
        self._locator.poll(self.wants_positions)

    def _keep_info(self, info: CameraInfo) -> None:
        self._info = info

    def _receive(self, message: Any) -> None:
        self.vitals.received += 1
        self.vitals.heard_at_s = time.monotonic()
        rate_hz = self._values["max_rate_hz"] if self.read else INSPECTION_HZ
        if self._pace.admits(time.monotonic(), rate_hz):
            self.vitals.dropped += self._submit(self, message)

    def process(self, pipeline: Pipeline, message: Any, arrived_s: float) -> None:
        started_s, header, read = time.monotonic(), message.header, self._outputs.read_topics()
        if not pipeline.detector:
            # Empty arrays from a node with no detector would read as "nothing there".
            read -= outputs.DETECTION_TOPICS.keys()
        if outputs.PREVIEW in read and not self._previews.admits(
            arrived_s, self._values["preview_rate_hz"]
        ):
            read.remove(outputs.PREVIEW)
        try:
            image_bgr = self._decoder.decode_message(message)
            if self.read:
                result = pipeline.process(
                    image_bgr,
                    # A camera that leaves its stamps at zero still needs smoothing and tracks.
                    header_stamp_ns(header) / 1e9 or arrived_s,
                    stream=self.stream,
                    want_image=bool(read & outputs.IMAGES),
                    want_detections=bool(read - outputs.ENHANCER_TOPICS.keys()),
                )
                if read & BUILDERS.keys():
                    frame_wh, found = image_bgr.shape[1::-1], result.detections
                    sighting = Sighting(
                        header, frame_wh, found, pipeline.classes, self._info, started_s
                    )
                    self._locator.waiting.append(sighting)
                self._outputs.publish_result(
                    read, header, result, self._info, pipeline.classes, self._values
                )
                self.vitals.add_done(arrived_s, started_s)
            if self._inspections.admits(arrived_s, INSPECTION_HZ):
                self.vitals.inspect(image_bgr, self.stream.mask.clear if self.stream.mask else None)
        # What OpenCV makes of a freak frame is no reason to start the node again.
        except (FrameError, cv2.error) as error:
            self.vitals.add_bad(error)

    def publish_positions(self) -> None:
        for placed in self._locator.take_placed():
            for topic in self.read & BUILDERS.keys():
                self._outputs.publish(topic, BUILDERS[topic](placed))

    def silence(self) -> str | None:
        if not (self.is_needed and self.vitals.is_silent()):
            return None
        if self.link.offer is None:
            return f"The camera is silent: nothing publishes images on {self.link.topic}."
        return (
            f"The camera is silent, although {self.link.offer.topic} has a publisher. Large "
            "best-effort frames need this package's config/fastdds.xml in the camera driver too."
        )

    def warnings(self) -> dict[str, str]:
        found = self.vitals.warnings() if self.is_needed else {}
        return found | ({"positions": self._locator.fault} if self._locator.fault else {})
