import cv2
import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from uw_perception.frames.bags.message_types import DETECTIONS_TYPE, type_store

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
    """`kind` is mcap, sqlite3 or ros1. `packing` is a compression mode, or for ROS 1 a format."""
    store = get_typestore(Stores.ROS1_NOETIC if kind == "ros1" else Stores.ROS2_HUMBLE)
    if kind == "ros1":
        writer, serialize = rosbag1.Writer(path), store.serialize_ros1
        if packing:
            writer.set_compression(writer.CompressionFormat[packing.upper()])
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


def detections_message(stamp_ns, boxes_xyxy, labels):
    def make(name, *fields):
        return type_store().types[name.replace("/", "/msg/")](*fields)

    header = make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), "")
    origin = make("geometry_msgs/Point", 0.0, 0.0, 0.0)
    pose = make("geometry_msgs/Pose", origin, make("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0))
    pose = make("geometry_msgs/PoseWithCovariance", pose, np.zeros(36))
    items = []
    for (x1, y1, x2, y2), label in zip(boxes_xyxy, labels, strict=True):
        centre = make("vision_msgs/Point2D", (x1 + x2) / 2, (y1 + y2) / 2)
        centre = make("vision_msgs/Pose2D", centre, 0.0)
        box = make("vision_msgs/BoundingBox2D", centre, x2 - x1, y2 - y1)
        guess = make("vision_msgs/ObjectHypothesis", label, 1.0)
        results = [make("vision_msgs/ObjectHypothesisWithPose", guess, pose)]
        items.append(make("vision_msgs/Detection2D", header, results, box, ""))
    return make("vision_msgs/Detection2DArray", header, items)


def write_dive(path, views, delays_ms):
    """A camera, and its true boxes on each topic of `delays_ms`: {topic: {frame: delay}}."""
    store, image_type = type_store(), "sensor_msgs/msg/CompressedImage"
    with rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
        camera = writer.add_connection("/cam/compressed", image_type, typestore=store)
        others = {t: writer.add_connection(t, DETECTIONS_TYPE, typestore=store) for t in delays_ms}
        for index, view in enumerate(views):
            stamp_ns = START_NS + index * INTERVAL_NS
            image = camera_message(store, view.image_bgr, stamp_ns, compressed=True)
            writer.write(camera, stamp_ns + 1000, store.serialize_cdr(image, image_type))
            boxes = detections_message(stamp_ns, view.boxes_xyxy, view.labels)
            for topic, delays in delays_ms.items():
                if index in delays:
                    data = store.serialize_cdr(boxes, DETECTIONS_TYPE)
                    writer.write(others[topic], stamp_ns + delays[index] * 10**6, data)
    return path
