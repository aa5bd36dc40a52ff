"""An image topic and its compressed twin, each filled only when someone reads it."""

from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header

from uw_perception.arrays import Pixels
from uw_perception.ros.messages import to_compressed_image, to_image

# Reliable suits subscribers of either kind, and a short history never makes the publisher wait.
IMAGE_QOS = QoSProfile(depth=2)


class ImagePublisher:
    def __init__(self, node: Node, topic: str) -> None:
        self._raw = node.create_publisher(Image, topic, IMAGE_QOS)
        # As in image_transport, the twin follows a remapping of its base topic.
        twin = f"{node.resolve_topic_name(topic)}/compressed"
        self._compressed = node.create_publisher(CompressedImage, twin, IMAGE_QOS)

    def is_read(self) -> bool:
        return bool(self._raw.get_subscription_count() or self._compressed.get_subscription_count())

    def publish(self, header: Header, image_bgr: Pixels, jpeg_quality: int) -> None:
        if self._raw.get_subscription_count():
            self._raw.publish(to_image(header, image_bgr))
        if self._compressed.get_subscription_count():
            self._compressed.publish(to_compressed_image(header, image_bgr, jpeg_quality))
