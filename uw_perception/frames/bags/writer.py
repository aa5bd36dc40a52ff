"""An MCAP bag with the topics and types that the node publishes."""

from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer

from uw_perception.common.arrays import Pixels
from uw_perception.detect.detections import Detections, centre_and_size
from uw_perception.frames.bags.message_types import type_store
from uw_perception.frames.encodings import JPEG_FORMAT, encode
from uw_perception.frames.frame import Frame

NAMESPACE = "/uw"
# Stills have no time, but a bag needs one to play by.
STILL_INTERVAL_NS = 100_000_000


class BagWriter:
    """Writes pictures and detections under each frame's own header."""

    def __init__(self, path: Path, compressed: bool) -> None:
        self._compressed = compressed
        self._store = type_store()
        self._types: dict[str, Any] = {
            name.replace("/msg/", "/"): kind for name, kind in self._store.types.items()
        }
        self._connections: dict[str, Any] = {}
        self._frames_written = 0
        self._writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
        self._writer.open()

    def write(
        self, frame: Frame, images_bgr: dict[str, Pixels], detections: Detections | None
    ) -> None:
        stamp_ns = frame.stamp_ns
        if stamp_ns is None:
            stamp_ns = self._frames_written * STILL_INTERVAL_NS
        self._frames_written += 1
        stamp = self._types["builtin_interfaces/Time"](*divmod(stamp_ns, 10**9))
        header = self._types["std_msgs/Header"](stamp, frame.frame_id)
        suffix = "/compressed" if self._compressed else ""
        messages = {
            f"image_{name}{suffix}": self._image(header, image)
            for name, image in images_bgr.items()
        }
        if detections is not None:
            messages["detections"] = self._detections(header, detections)
        for topic, message in messages.items():
            kind = message.__msgtype__
            if topic not in self._connections:
                self._connections[topic] = self._writer.add_connection(
                    f"{NAMESPACE}/{topic}", kind, typestore=self._store
                )
            data = self._store.serialize_cdr(message, kind)
            self._writer.write(self._connections[topic], frame.recorded_ns or stamp_ns, data)

    def _image(self, header: Any, image_bgr: Pixels) -> Any:
        if self._compressed:
            return self._types["sensor_msgs/CompressedImage"](
                header, JPEG_FORMAT, encode(image_bgr, ".jpg")
            )
        height, width = image_bgr.shape[:2]
        return self._types["sensor_msgs/Image"](
            header, height, width, "bgr8", 0, 3 * width, image_bgr.ravel()
        )

    def _detections(self, header: Any, detections: Detections) -> Any:
        types = self._types
        origin = types["geometry_msgs/Point"](0.0, 0.0, 0.0)
        pose = types["geometry_msgs/Pose"](
            origin, types["geometry_msgs/Quaternion"](0.0, 0.0, 0.0, 1.0)
        )
        no_pose = types["geometry_msgs/PoseWithCovariance"](pose, np.zeros(36))
        items = []
        for (box_xyxy, score, label), track in zip(
            detections.rows(), detections.track_names(), strict=True
        ):
            x, y, width, height = centre_and_size(box_xyxy)
            centre = types["vision_msgs/Pose2D"](types["vision_msgs/Point2D"](x, y), 0.0)
            hypothesis = types["vision_msgs/ObjectHypothesis"](label, score)
            results = [types["vision_msgs/ObjectHypothesisWithPose"](hypothesis, no_pose)]
            box = types["vision_msgs/BoundingBox2D"](centre, width, height)
            items.append(types["vision_msgs/Detection2D"](header, results, box, track))
        return types["vision_msgs/Detection2DArray"](header, items)

    def close(self) -> None:
        self._writer.close()
