"""One camera's image and detection topics, each filled only when someone reads it."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rclpy.node import Node
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray, Detection3DArray
from visualization_msgs.msg import MarkerArray

from uw_perception.detect.drawing import draw_detections
from uw_perception.frames.images import shrink_to
from uw_perception.pipeline import Result
from uw_perception.ros.messages import (
    IMAGE_DEPTH,
    to_compressed_image,
    to_detection_array,
    to_image,
)
from uw_perception.ros.settings import Values

OTHER_DEPTH = 10
ENHANCED, ENHANCED_JPEG = "image_enhanced", "image_enhanced/compressed"
ANNOTATED, PREVIEW = "image_annotated", "image_annotated/compressed"
IMAGES = {ENHANCED, ENHANCED_JPEG, ANNOTATED, PREVIEW}
ENHANCER_TOPICS = {ENHANCED: Image, ENHANCED_JPEG: CompressedImage, "camera_info": CameraInfo}
ANNOTATED_TOPICS = {ANNOTATED: Image, PREVIEW: CompressedImage}
POSITION_TOPICS = {
    "detections_3d": Detection3DArray,
    "objects": PointCloud2,
    "markers": MarkerArray,
}
DETECTION_TOPICS = {"detections": Detection2DArray, **POSITION_TOPICS}


class Outputs:
    def __init__(self, node: Node, prefix: str, topics: dict[str, Any]) -> None:
        self._publishers = {}
        for name, kind in topics.items():
            # As in image_transport, a compressed twin follows a remapping of its base topic.
            base, slash, twin = name.partition("/")
            topic = node.resolve_topic_name(prefix + base) + slash + twin
            depth = IMAGE_DEPTH if name in IMAGES else OTHER_DEPTH
            self._publishers[name] = node.create_publisher(
                kind,
                topic,
                depth,
                qos_overriding_options=QoSOverridingOptions.with_default_policies(),
            )

    def read_topics(self) -> set[str]:
        return {name for name, each in self._publishers.items() if each.get_subscription_count()}

    def publish(self, name: str, message: Any) -> None:
        self._publishers[name].publish(message)

    def publish_result(
        self,
        read: set[str],
        header: Header,
        result: Result,
        info: Any,
        classes: Sequence[str],
        values: Values,
    ) -> None:
        """The small messages go first, so that steering does not wait for pictures."""
        image_bgr, found = result.enhanced_bgr, result.detections
        if "detections" in read:
            self.publish("detections", to_detection_array(header, found))
        if "camera_info" in read and info is not None:
            stamped = copy.copy(info)
            stamped.header = header
            self.publish("camera_info", stamped)
        if ENHANCED in read:
            self.publish(ENHANCED, to_image(header, image_bgr))
        if ENHANCED_JPEG in read:
            self.publish(
                ENHANCED_JPEG, to_compressed_image(header, image_bgr, values["jpeg_quality"])
            )
        if ANNOTATED in read:
            self.publish(ANNOTATED, to_image(header, draw_detections(image_bgr, found, classes)))
        if PREVIEW in read:
            # Drawn after shrinking, so that the text stays legible.
            small_bgr, scale = shrink_to(image_bgr, values["preview_side_px"])
            small_bgr = draw_detections(
                small_bgr, replace(found, boxes_xyxy=found.boxes_xyxy * scale), classes
            )
            self.publish(PREVIEW, to_compressed_image(header, small_bgr, values["preview_quality"]))
