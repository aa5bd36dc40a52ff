"""The node that a team would write for itself: CLAHE, then YOLO26n on OpenVINO, in one callback."""

import array
import sys
from contextlib import suppress

import cv2
import numpy as np
import rclpy
from heap import keep_frames_in_heap
from rclpy.executors import ExternalShutdownException
from ros_rig import CAMERA_TOPIC
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose
from yolo_peers import INPUT_HW

from uw_perception.runtime.cpu.graph import shared_core


def best_rows(output: np.ndarray, count: int) -> np.ndarray:
    """Box, score and class. An export with the plain head is spared its NMS."""
    if output.shape[1] == 6:
        return output[:count]
    best = output[:, np.argpartition(-output[4:].max(0), count)[:count]]
    return np.column_stack([*best[:4], best[4:].max(0), best[4:].argmax(0)])


def to_detection(header: object, row: list[float], scale: float) -> Detection2D:
    x1, y1, x2, y2 = (side * scale for side in row[:4])
    result = ObjectHypothesisWithPose()
    result.hypothesis.score, result.hypothesis.class_id = row[4], str(int(row[5]))
    detection = Detection2D(header=header, results=[result])
    box = detection.bbox
    box.center.position.x, box.center.position.y = (x1 + x2) / 2, (y1 + y2) / 2
    box.size_x, box.size_y = x2 - x1, y2 - y1
    return detection


def main() -> None:
    # Its weights are random, so it is told how many boxes to publish.
    model, count = sys.argv[1], int(sys.argv[2])
    keep_frames_in_heap()
    request = shared_core().compile_model(model, "CPU").create_infer_request()
    clahe = cv2.createCLAHE(2.0)
    rclpy.init()
    node = rclpy.create_node("peer")
    detections = node.create_publisher(Detection2DArray, "/uw/detections", 10)
    images = node.create_publisher(Image, "/uw/image_enhanced", 2)

    def process(message: Image) -> None:
        image = np.frombuffer(message.data, np.uint8).reshape(message.height, message.width, 3)
        lab = cv2.cvtColor(image, cv2.COLOR_BGR2LAB)
        cv2.insertChannel(clahe.apply(cv2.extractChannel(lab, 0)), lab, 0)
        enhanced_bgr = cv2.cvtColor(lab, cv2.COLOR_LAB2BGR)
        planes = cv2.dnn.blobFromImage(enhanced_bgr, 1 / 255, INPUT_HW[::-1], swapRB=True)
        rows = best_rows(request.infer(planes, share_inputs=True)[0][0], count).tolist()
        found = [to_detection(message.header, row, message.width / INPUT_HW[1]) for row in rows]
        detections.publish(Detection2DArray(header=message.header, detections=found))
        if images.get_subscription_count():
            message.data = array.array("B")
            message.data.frombytes(enhanced_bgr.ravel().data)
            images.publish(message)

    node.create_subscription(Image, CAMERA_TOPIC, process, 1)
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(node)


if __name__ == "__main__":
    main()
