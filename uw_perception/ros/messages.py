"""Frames and detections as ROS messages."""

import array
from typing import Any

import numpy as np
from builtin_interfaces.msg import Time
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import centre_and_size
from uw_perception.frames.encodings import JPEG_FORMAT, encode
from uw_perception.locating.locator import Observation
from uw_perception.locating.positions import ATTITUDE_RAD, Positions
from uw_perception.ros.topic_reader import message_class

# Reliable suits subscribers of either kind, and a short history never makes the publisher wait.
IMAGE_DEPTH = 2
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
UNKNOWN_VARIANCE = 1e6


def to_header(stamp_ns: int, frame_id: str) -> Header:
    seconds, nanoseconds = divmod(stamp_ns, 10**9)
    return Header(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id=frame_id)


def payload(values: Pixels | bytes) -> "array.array[int]":
    # Given anything but an array.array, Humble checks each byte in Python: 290 ms at 1080p.
    data = array.array("B")
    data.frombytes(values if isinstance(values, bytes) else values.ravel().data)
    return data


def from_bag(value: Any, kind: Any = None) -> Any:
    """A bag reader's message, of ROS 1 or 2, as rclpy's. Missing fields keep their defaults."""
    if isinstance(value, np.ndarray):
        return payload(value) if value.dtype == np.uint8 else value.tolist()
    if isinstance(value, list):
        return [from_bag(each) for each in value]
    if not hasattr(value, "__msgtype__"):
        return value
    kind = kind or message_class(value.__msgtype__)
    # ROS 1 has a CameraInfo's matrices in capitals.
    fields = {name.lower(): each for name, each in vars(value).items()}
    names = fields.keys() & kind.get_fields_and_field_types().keys()
    return kind(**{name: from_bag(fields[name]) for name in names})


def to_image(header: Header, image_bgr: Pixels) -> Image:
    height, width = image_bgr.shape[:2]
    message = Image(header=header, height=height, width=width, encoding="bgr8", step=3 * width)
    # The constructor would copy it once more.
    message.data = payload(image_bgr)
    return message


def to_compressed_image(header: Header, image_bgr: Pixels, jpeg_quality: int) -> CompressedImage:
    data = payload(encode(image_bgr, ".jpg", jpeg_quality))
    return CompressedImage(header=header, format=JPEG_FORMAT, data=data)


def right_and_up_rad(rays: Floats) -> Floats:
    """N×2: a pan about the optical frame's y axis, and then a tilt about its x axis."""
    return np.column_stack([np.arctan2(rays[:, 0], rays[:, 2]), -np.arcsin(rays[:, 1])])


def _poses(count: int, rays: Floats | None, sized: Positions | None) -> Floats:
    """Rows of a PoseWithCovariance's 43 numbers, whose z axis points along each ray."""
    points_m, turns_xyzw = np.zeros((count, 3)), np.tile([0, 0, 0, 1.0], (count, 1))
    covariances = np.zeros((count, 6, 6))
    if rays is not None:
        halves_rad = right_and_up_rad(rays).T / 2
        (sin_pan, sin_tilt), (cos_pan, cos_tilt) = np.sin(halves_rad), np.cos(halves_rad)
        turns_xyzw = np.column_stack(
            [cos_pan * sin_tilt, sin_pan * cos_tilt, -sin_pan * sin_tilt, cos_pan * cos_tilt]
        )
        covariances[:] = np.diag(
            [UNKNOWN_VARIANCE] * 3 + [ATTITUDE_RAD**2] * 2 + [UNKNOWN_VARIANCE]
        )
    if sized is not None:
        points_m[sized.indices] = sized.points_m
        covariances[sized.indices, :3, :3] = sized.covariances_m2
    return np.hstack([points_m, turns_xyzw, covariances.reshape(count, 36)])


def to_detection_array(
    seen: Observation, rays: Floats | None = None, sized: Positions | None = None
) -> Detection2DArray:
    header, found = to_header(seen.stamp_ns, seen.frame_id), seen.detections
    message = Detection2DArray(header=header)
    for (box_xyxy, score, label), track, numbers in zip(
        found.rows(), found.track_names(), _poses(len(found), rays, sized), strict=True
    ):
        result = ObjectHypothesisWithPose()
        result.hypothesis.class_id, result.hypothesis.score = label, score
        point, turn = result.pose.pose.position, result.pose.pose.orientation
        point.x, point.y, point.z, turn.x, turn.y, turn.z, turn.w = numbers[:7].tolist()
        result.pose.covariance = numbers[7:]
        detection = Detection2D(header=header, results=[result], id=track)
        box = detection.bbox
        box.center.position.x, box.center.position.y, box.size_x, box.size_y = centre_and_size(
            box_xyxy
        )
        message.detections.append(detection)
    return message
