"""Frames and detections as ROS messages."""

import array

from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from uw_perception.common.arrays import Pixels
from uw_perception.detect.detections import Detections, centre_and_size
from uw_perception.frames.encodings import JPEG_FORMAT, encode

# Reliable suits subscribers of either kind, and a short history never makes the publisher wait.
IMAGE_DEPTH = 2


def _payload(values: Pixels) -> "array.array[int]":
    # Given anything but an array.array, Humble checks each byte in Python: 290 ms at 1080p.
    payload = array.array("B")
    payload.frombytes(values.ravel().data)
    return payload


def to_image(header: Header, image_bgr: Pixels) -> Image:
    height, width = image_bgr.shape[:2]
    return Image(
        header=header,
        height=height,
        width=width,
        encoding="bgr8",
        step=3 * width,
        data=_payload(image_bgr),
    )


def to_compressed_image(header: Header, image_bgr: Pixels, jpeg_quality: int) -> CompressedImage:
    data = _payload(encode(image_bgr, ".jpg", jpeg_quality))
    return CompressedImage(header=header, format=JPEG_FORMAT, data=data)


def to_detection_array(header: Header, detections: Detections) -> Detection2DArray:
    message = Detection2DArray(header=header)
    for (box_xyxy, score, label), track in zip(
        detections.rows(), detections.track_names(), strict=True
    ):
        result = ObjectHypothesisWithPose()
        result.hypothesis.class_id, result.hypothesis.score = label, score
        detection = Detection2D(header=header, results=[result], id=track)
        box = detection.bbox
        box.center.position.x, box.center.position.y, box.size_x, box.size_y = centre_and_size(
            box_xyxy
        )
        message.detections.append(detection)
    return message
