"""What is replayed beside the frames: calibration, tf, and ranges or depth images."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, Range
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage

from uw_perception.errors import FrameError, InputError
from uw_perception.frames.bags.bag import Bag, BagMessage
from uw_perception.frames.sources import Source
from uw_perception.locating.lens import is_rectified
from uw_perception.parameters import SIMULATED_RANGE_TOPIC, Values
from uw_perception.ros.messages import LATCHED, from_bag
from uw_perception.ros.topic_reader import camera_info_beside
from uw_perception.survey.bag_navigation import choose_info
from uw_perception.water.camera import ALTITUDE_M, SimulatedCamera, simulated_poses

log = logging.getLogger(__name__)
TF, TF_STATIC, TF_DEPTH, READING_DEPTH = "/tf", "/tf_static", 100, 10


def _info_publisher(node: Node, values: Values) -> Any:
    """Latched, as a bag may hold only one."""
    topic = values["camera_info_topic"] or camera_info_beside(node.resolve_topic_name("image"))
    return node.create_publisher(CameraInfo, topic, LATCHED)


class BagExtras:
    """Publishes a bag's topics under their own names, and its CameraInfo beside the frames."""

    def __init__(self, node: Node, values: Values, bag: Bag, source: Source) -> None:
        camera_topic, first = source.topic or "", next(source.frames(), None)
        self._bag, self._static = bag, dict[str, TransformStamped]()
        self._is_rectified = is_rectified(camera_topic, values["projection"])
        kinds = dict.fromkeys(bag.topics_of("sensor_msgs/msg/Range"), (Range, READING_DEPTH))
        kinds |= {TF: (TFMessage, TF_DEPTH), TF_STATIC: (TFMessage, LATCHED)}
        if values["depth_topic"]:
            kinds[node.resolve_topic_name(values["depth_topic"])] = (Image, READING_DEPTH)
        self._publishers = {
            topic: node.create_publisher(kind, topic, qos)
            for topic, (kind, qos) in kinds.items()
            if topic in bag.types
        }
        # The parameter names where it goes, and also where it comes from if the bag has that topic.
        asked = values["camera_info_topic"] if values["camera_info_topic"] in bag.types else ""
        try:
            if info_topic := choose_info(bag, camera_topic, first.frame_id if first else "", asked):
                self._publishers[info_topic] = _info_publisher(node, values)
        except InputError:
            log.warning("The bag has several CameraInfo topics; choose with camera_info_topic.")
        if self._publishers:
            log.info("Also replaying %s.", ", ".join(self._publishers))

    def records(self) -> Iterator[BagMessage]:
        return self._bag.read(self._publishers) if self._publishers else iter(())

    def publish(self, record: BagMessage) -> None:
        if isinstance(record.message, FrameError):
            log.warning("%s: %s", record.topic, record.message)
            return
        publisher = self._publishers[record.topic]
        message = from_bag(record.message, publisher.msg_type)
        if record.topic == TF_STATIC:
            # They had many publishers, and one latches only its last message.
            self._static |= {each.child_frame_id: each for each in message.transforms}
            message.transforms = list(self._static.values())
        elif isinstance(message, CameraInfo) and self._is_rectified and message.p.any():
            # The frames go out under another name, which no longer says that they are rectified.
            message.k, message.d = message.p.reshape(3, 4)[:, :3].ravel(), [0.0] * len(message.d)
        publisher.publish(message)


class SimulatedExtras:
    """Publishes the simulated camera's calibration, pose and altitude for each frame."""

    def __init__(self, node: Node, values: Values) -> None:
        self._level_frame, self._lens = values["level_frame"], SimulatedCamera().lens
        self._info = _info_publisher(node, values)
        self._tf = node.create_publisher(TFMessage, TF, TF_DEPTH)
        range_topic = values["range_topic"] or SIMULATED_RANGE_TOPIC
        self._range = node.create_publisher(Range, range_topic, READING_DEPTH)

    def publish(self, image: Image, time_s: float) -> None:
        stamp, tf = image.header.stamp, TFMessage()
        for frame_id, (xyzw, origin_m) in simulated_poses(time_s).items():
            stamped = TransformStamped(child_frame_id=frame_id)
            stamped.header = Header(stamp=stamp, frame_id=self._level_frame)
            turn, shift = stamped.transform.rotation, stamped.transform.translation
            (turn.x, turn.y, turn.z, turn.w), (shift.x, shift.y, shift.z) = xyzw, origin_m
            tf.transforms.append(stamped)
        self._tf.publish(tf)
        sounded = Header(stamp=stamp, frame_id="altimeter")
        self._range.publish(Range(header=sounded, range=ALTITUDE_M, min_range=0.1, max_range=50.0))
        info = CameraInfo(header=image.header, width=image.width, height=image.height)
        info.distortion_model, info.d = "plumb_bob", [0.0] * 5
        info.k, info.r = self._lens.ravel(), np.eye(3).ravel()
        info.p = (self._lens @ np.eye(3, 4)).ravel()
        self._info.publish(info)
