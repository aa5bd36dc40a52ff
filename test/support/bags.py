import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

START_NS = 1_700_000_000_123_456_789
INTERVAL_NS = 100_000_000


def camera_message(store, image_bgr, stamp_ns, compressed):
    stamp = store.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
    header_type = store.types["std_msgs/msg/Header"]
    sequence = [0] if "seq" in header_type.__dataclass_fields__ else []
    header = header_type(*sequence, stamp, "down_camera")
    if compressed:
        jpeg = cv2.imencode(".jpg", image_bgr)[1].ravel()
        return store.types["sensor_msgs/msg/CompressedImage"](header, "jpeg", jpeg)
    height, width = image_bgr.shape[:2]
    pixels = np.ascontiguousarray(image_bgr[..., ::-1]).ravel()
    return store.types["sensor_msgs/msg/Image"](header, height, width, "rgb8", 0, 3 * width, pixels)


def write_bag(path, images_bgr, kind="mcap", topics=("/cam",), compressed=False, packing=None):
    """`kind` is mcap, sqlite3 or ros1. `packing` is rosbag2's compression mode."""
    store = get_typestore(Stores.ROS1_NOETIC if kind == "ros1" else Stores.ROS2_HUMBLE)
    if kind == "ros1":
        writer, serialize = rosbag1.Writer(path), store.serialize_ros1
    else:
        plugin = rosbag2.StoragePlugin[kind.upper()]
        writer = rosbag2.Writer(path, version=8, storage_plugin=plugin)
        serialize = store.serialize_cdr
        if packing:
            writer.set_compression(
                rosbag2.CompressionMode[packing.upper()], rosbag2.CompressionFormat.ZSTD
            )
    name = f"sensor_msgs/msg/{'CompressedImage' if compressed else 'Image'}"
    with writer:
        connections = [writer.add_connection(topic, name, typestore=store) for topic in topics]
        for index, image_bgr in enumerate(images_bgr):
            stamp_ns = START_NS + index * INTERVAL_NS
            message = serialize(camera_message(store, image_bgr, stamp_ns, compressed), name)
            for connection in connections:
                writer.write(connection, stamp_ns + 1000, message)
    return path


def read_bag(path):
    """Each topic's messages, decoded by the definitions that the bag itself holds."""
    topics = {}
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            message = reader.deserialize(data, connection.msgtype)
            topics.setdefault(connection.topic, []).append(message)
    return topics
