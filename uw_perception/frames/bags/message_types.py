"""The message types that we read and write."""

import struct
from contextlib import suppress
from functools import cache
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

DETECTIONS_TYPE = "vision_msgs/msg/Detection2DArray"
# The fields of vision_msgs 4 (Humble and later), which rosbags does not know.
VISION_FIELDS = {
    "Point2D": "float64 x\nfloat64 y",
    "Pose2D": "vision_msgs/Point2D position\nfloat64 theta",
    "BoundingBox2D": "vision_msgs/Pose2D center\nfloat64 size_x\nfloat64 size_y",
    "ObjectHypothesis": "string class_id\nfloat64 score",
    "ObjectHypothesisWithPose": "ObjectHypothesis hypothesis\n"
    "geometry_msgs/PoseWithCovariance pose",
    "Detection2D": "std_msgs/Header header\nObjectHypothesisWithPose[] results\n"
    "BoundingBox2D bbox\nstring id",
    "Detection2DArray": "std_msgs/Header header\nDetection2D[] detections",
}
VIDEO_FIELDS = {
    "foxglove_msgs/msg/CompressedVideo": "builtin_interfaces/Time timestamp\nstring frame_id\n"
    "uint8[] data\nstring format",
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": "std_msgs/Header header\nint32 width\n"
    "int32 height\nstring encoding\nuint64 pts\nuint8 flags\nbool is_bigendian\nuint8[] data",
}


@cache
def type_store(ros1: bool = False) -> Any:
    """Images are the same in every release, and older bags hold no definitions of their own."""
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_HUMBLE)
    for name, fields in VISION_FIELDS.items():
        store.register(get_types_from_msg(fields, f"vision_msgs/msg/{name}"))
    for name, fields in VIDEO_FIELDS.items():
        # FFMPEGPacket gained this field with ROS 2.
        own_fields = fields.replace("bool is_bigendian\n", "") if ros1 else fields
        store.register(get_types_from_msg(own_fields, name))
    # ROS 1's tf came in two packages, and rosbags knows neither.
    for name in ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage") if ros1 else ():
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", name))
    return store


def deserialize(data: bytes, type_name: str, ros1: bool) -> Any:
    store = type_store(ros1)
    if ros1:
        return store.deserialize_ros1(data, type_name)
    if type_name == "sensor_msgs/msg/Range":
        # After Humble it gained a last field, a float32 `variance`.
        with suppress(SerdeError, AssertionError, struct.error):
            return store.deserialize_cdr(data[:-4], type_name)
    return store.deserialize_cdr(data, type_name)
