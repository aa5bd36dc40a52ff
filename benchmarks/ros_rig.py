"""A launched pipeline with a camera and readers, for the benchmarks that go through ROS.

This process is both the camera and the reader, and shares the machine's cores with the node.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import psutil
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from heap import keep_frames_in_heap
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from uw_perception.common.hardware import describe_cpu
from uw_perception.frames.sources import open_source
from uw_perception.ros.messages import to_image

CAMERA_TOPIC = "/camera/image_raw"
FRAME_COUNT = 15
START_LIMIT_S = 600.0


def load_messages(source: str, size_wh: Sequence[int]) -> list[Image]:
    frames = islice(open_source(source).frames(), FRAME_COUNT)
    return [
        to_image(Header(frame_id="optical"), cv2.resize(f.decode_bgr(), size_wh)) for f in frames
    ]


class Rig:
    def __init__(self, node_cores: Sequence[int] = ()) -> None:
        self._pinned = ["taskset", "-c", ",".join(map(str, node_cores))] if node_cores else []
        if not os.environ.get("UW_ISOLATED"):
            sys.exit("Run this through scripts/with-ros, which keeps its traffic on this machine.")
        print(f"{os.environ['ROS_DISTRO']}, {os.environ['RMW_IMPLEMENTATION']}; {describe_cpu()}")
        keep_frames_in_heap()
        rclpy.init()
        self.node = rclpy.create_node("benchmark")
        self.camera = self.node.create_publisher(Image, CAMERA_TOPIC, 2)
        self.figures: dict[str, str] = {}
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._note, 1)
        self._executor = SingleThreadedExecutor()
        self._executor.add_node(self.node)

    def _note(self, report: DiagnosticArray) -> None:
        self.figures = {each.key: each.value for each in report.status[0].values}

    @contextmanager
    def launched(self, arguments: Sequence[str], script: str = "") -> Iterator[None]:
        """Our launch, or else a node that is a script in this folder."""
        command = ["ros2", "launch", "uw_perception", "pipeline.launch.py", *arguments]
        if script:
            command = [sys.executable, str(Path(__file__).with_name(script)), *arguments]
        command = [*self._pinned, *command]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr) as self._launch:
            try:
                yield
            finally:
                self._launch.send_signal(signal.SIGINT)

    def nodes(self) -> list[psutil.Process]:
        launch = psutil.Process(self._launch.pid)
        return launch.children() or [launch]

    def run_for(self, seconds: float) -> None:
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s:
            self._executor.spin_once(0.05)

    def seconds_until(self, condition: Callable[[], Any]) -> float:
        started_s = time.monotonic()
        while not condition():
            if self._launch.poll() is not None or time.monotonic() > started_s + START_LIMIT_S:
                sys.exit("The launch gave no result.")
            self.run_for(0.01)
        return time.monotonic() - started_s
