"""Frames answered, latency, memory and start-up through `ros2 launch`. Run by scripts/with-ros.

This process is both the camera and the reader, and shares the machine's cores with the node.
"""

import argparse
import os
import signal
import subprocess
import sys
import time
from functools import partial
from itertools import islice
from typing import Any

import cv2
import numpy as np
import psutil
import rclpy
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from uw_perception.frames.frame import header_stamp_ns
from uw_perception.frames.sources import open_source
from uw_perception.hardware import describe_cpu
from uw_perception.ros.messages import to_image

WARM_UP_S = 2.0
DRAIN_S = 0.5
START_LIMIT_S = 600.0


class Camera:
    def __init__(self, messages: list[Image], rate_hz: float) -> None:
        self._node = rclpy.create_node("benchmark")
        self._messages = messages
        self._publisher = self._node.create_publisher(Image, "/camera/image_raw", 2)
        self.sent_ns: list[int] = []
        self.latency_ms: dict[str, dict[int, float]] = {"detections": {}, "image_enhanced": {}}
        for topic, kind in zip(self.latency_ms, (Detection2DArray, Image), strict=True):
            self._node.create_subscription(kind, f"/uw/{topic}", partial(self._note, topic), 5)
        self._node.create_timer(1 / rate_hz, self._send)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self._node)

    def _send(self) -> None:
        message = self._messages[len(self.sent_ns) % len(self._messages)]
        self.sent_ns.append(time.monotonic_ns())
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(self.sent_ns[-1], 10**9)
        self._publisher.publish(message)

    def _note(self, topic: str, message: Any) -> None:
        stamp_ns = header_stamp_ns(message.header)
        self.latency_ms[topic][stamp_ns] = (time.monotonic_ns() - stamp_ns) / 1e6

    def run_for(self, seconds: float) -> None:
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s:
            self._executor.spin_once(0.05)


def measure(camera: Camera, launch: subprocess.Popen, seconds: float) -> None:
    started_s = time.monotonic()
    while not camera.latency_ms["detections"]:
        if launch.poll() is not None or time.monotonic() > started_s + START_LIMIT_S:
            sys.exit("The launch gave no result.")
        camera.run_for(0.01)
    print(f"First result {time.monotonic() - started_s:.1f} s after `ros2 launch`")
    camera.run_for(WARM_UP_S)
    first = len(camera.sent_ns)
    camera.run_for(seconds)
    sent_ns = camera.sent_ns[first:]
    camera.run_for(DRAIN_S)
    print(f"Sent {len(sent_ns)} frames in {seconds:g} s")
    for topic, by_stamp in camera.latency_ms.items():
        answered_ms = [by_stamp[stamp] for stamp in sent_ns if stamp in by_stamp]
        median_ms, p95_ms = np.percentile(answered_ms, (50, 95))
        share = len(answered_ms) / len(sent_ns)
        print(f"{topic}: {share:.1%} answered, median {median_ms:.1f} ms, p95 {p95_ms:.1f} ms")
    for node in psutil.Process(launch.pid).children():
        print(f"{node.name()}: {node.memory_info().rss / 1e6:.0f} MB resident")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="sim", help="footage to take frames from")
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080), metavar=("W", "H"))
    parser.add_argument("--rate", type=float, default=30.0, help="in Hz")
    parser.add_argument("--seconds", type=float, default=20.0)
    parser.add_argument("launch_arguments", nargs="*", metavar="name:=value")
    a = parser.parse_args()
    if not os.environ.get("UW_ISOLATED"):
        parser.error("run this through scripts/with-ros, which keeps its traffic on this machine")
    frames = islice(open_source(a.source).frames(), 15)
    messages = [to_image(Header(), cv2.resize(frame.decode_bgr(), a.size)) for frame in frames]
    print(f"{a.size[0]}×{a.size[1]} at {a.rate:g} Hz; {os.environ['ROS_DISTRO']}; {describe_cpu()}")

    rclpy.init()
    camera = Camera(messages, a.rate)
    command = ["ros2", "launch", "uw_perception", "pipeline.launch.py", *a.launch_arguments]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr) as launch:
        try:
            measure(camera, launch, a.seconds)
        finally:
            launch.send_signal(signal.SIGINT)


if __name__ == "__main__":
    main()
