"""The floor of any Python node: it takes each frame and publishes it again, untouched."""

from contextlib import suppress

import rclpy
from heap import keep_frames_in_heap
from rclpy.executors import ExternalShutdownException
from ros_rig import CAMERA_TOPIC
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray


def main() -> None:
    keep_frames_in_heap()
    rclpy.init()
    node = rclpy.create_node("relay")
    detections = node.create_publisher(Detection2DArray, "/uw/detections", 10)
    images = node.create_publisher(Image, "/uw/image_enhanced", 2)

    def relay(message: Image) -> None:
        detections.publish(Detection2DArray(header=message.header))
        if images.get_subscription_count():
            images.publish(message)

    node.create_subscription(Image, CAMERA_TOPIC, relay, 1)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
