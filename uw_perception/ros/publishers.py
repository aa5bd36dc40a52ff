"""One camera's image and detection topics, each filled only when someone reads it."""

import copy
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import Header, String
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from uw_perception.common.arrays import Pixels
from uw_perception.detect.drawing import draw_detections
from uw_perception.frames.images import shrink_to
from uw_perception.locating.locator import Observation
from uw_perception.parameters import Values
from uw_perception.ros.messages import (
    IMAGE_DEPTH,
    payload,
    to_compressed_image,
    to_header,
    to_image,
)
from uw_perception.ros.rate_limiter import RateLimiter
from uw_perception.ros.topic_reader import FOXGLOVE_VIDEO, message_class
from uw_perception.ros.video_preview import VideoPreview

ENHANCED, ENHANCED_JPEG = "image_enhanced", "image_enhanced/compressed"
ANNOTATED, PREVIEW_JPEG = "image_annotated", "image_annotated/compressed"
PREVIEW_H264, PREVIEW_FOXGLOVE = "image_annotated/h264", "image_annotated/foxglove"
SIGHTINGS = "sightings"
ENHANCER_TOPICS = {ENHANCED: Image, ENHANCED_JPEG: CompressedImage, "camera_info": CameraInfo}
VIDEO_TOPICS = {PREVIEW_H264: CompressedImage, PREVIEW_FOXGLOVE: message_class(FOXGLOVE_VIDEO)}
PREVIEW_TOPICS = {PREVIEW_JPEG: CompressedImage, **VIDEO_TOPICS}
ANNOTATED_TOPICS = {ANNOTATED: Image, **PREVIEW_TOPICS}
DETECTION_TOPICS = {
    "detections": Detection2DArray,
    "detections_3d": Detection3DArray,
    "objects": PointCloud2,
    "markers": MarkerArray,
    SIGHTINGS: String,
}
IMAGES = {ENHANCED, ENHANCED_JPEG, *ANNOTATED_TOPICS}
CALIBRATED = {"camera_info", *DETECTION_TOPICS}
# A sighting is sent only once, and a crowd's all come together.
DEPTHS, OTHER_DEPTH = (
    dict.fromkeys(IMAGES - VIDEO_TOPICS.keys(), IMAGE_DEPTH) | {SIGHTINGS: 2000},
    10,
)


class CameraPublishers:
    """One camera's topics, and the pictures that go on them."""

    def __init__(self, node: Node, prefix: str, topics: dict[str, Any], values: Values) -> None:
        self._values, self._previews = values, RateLimiter()
        self._video = VideoPreview()
        self._publishers = {}
        for name, kind in topics.items():
            if kind is None:  # its package is not installed
                continue
            # As in image_transport, a compressed twin follows a remapping of its base topic.
            base, slash, twin = name.partition("/")
            self._publishers[name] = node.create_publisher(
                kind,
                node.resolve_topic_name(prefix + base) + slash + twin,
                DEPTHS.get(name, OTHER_DEPTH),
                qos_overriding_options=QoSOverridingOptions.with_default_policies(),
            )

    def read_topics(self) -> set[str]:
        return {name for name, each in self._publishers.items() if each.get_subscription_count()}

    def due(self, read: set[str], now_s: float) -> set[str]:
        """Those of the topics that get the frame of this moment."""
        if read.isdisjoint(VIDEO_TOPICS):
            self._video.note_unwatched()
        others = read - PREVIEW_TOPICS.keys()
        rate_hz = self._values["preview_rate_hz"]
        return read if read != others and self._previews.admits(now_s, rate_hz) else others

    def publish(self, name: str, message: Any) -> None:
        self._publishers[name].publish(message)

    def publish_pictures(
        self, due: set[str], seen: Observation, image_bgr: Pixels, classes: Sequence[str]
    ) -> None:
        header, found, values = (
            to_header(seen.stamp_ns, seen.frame_id),
            seen.detections,
            self._values,
        )
        if "camera_info" in due and seen.info is not None:
            stamped = copy.copy(seen.info)
            stamped.header = header
            self.publish("camera_info", stamped)
        if ENHANCED in due:
            self.publish(ENHANCED, to_image(header, image_bgr))
        if ENHANCED_JPEG in due:
            self.publish(
                ENHANCED_JPEG, to_compressed_image(header, image_bgr, values["jpeg_quality"])
            )
        if ANNOTATED in due:
            self.publish(ANNOTATED, to_image(header, draw_detections(image_bgr, found, classes)))
        if not due.isdisjoint(PREVIEW_TOPICS):
            # Drawn after shrinking, so that the text stays legible.
            small_bgr, scale = shrink_to(image_bgr, values["preview_side_px"])
            small_bgr = draw_detections(
                small_bgr, replace(found, boxes_xyxy=found.boxes_xyxy * scale), classes
            )
            if PREVIEW_JPEG in due:
                quality = values["preview_quality"]
                self.publish(PREVIEW_JPEG, to_compressed_image(header, small_bgr, quality))
            if video_topics := due & VIDEO_TOPICS.keys():
                self._publish_video(video_topics, header, small_bgr)

    def _publish_video(self, topics: set[str], header: Header, image_bgr: Pixels) -> None:
        bit_rate, rate_hz = (
            1000 * self._values["preview_bitrate_kbps"],
            self._values["preview_rate_hz"],
        )
        viewers = sum(self._publishers[topic].get_subscription_count() for topic in topics)
        data = self._video.encode(image_bgr, time.monotonic(), bit_rate, rate_hz, viewers)
        fields = {"format": "h264", "data": payload(data)}
        if PREVIEW_H264 in topics:
            self.publish(PREVIEW_H264, CompressedImage(header=header, **fields))
        if PREVIEW_FOXGLOVE in topics:
            kind = self._publishers[PREVIEW_FOXGLOVE].msg_type
            video = kind(timestamp=header.stamp, frame_id=header.frame_id, **fields)
            self.publish(PREVIEW_FOXGLOVE, video)
