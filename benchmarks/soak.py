"""720p at 30 Hz, with bad frames, camera restarts, time jumps and changes of resolution."""

import argparse
import copy
import itertools
import sys
import time
from collections import Counter
from functools import partial
from typing import Any

import numpy as np
from geometry_msgs.msg import Quaternion, TransformStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from ros_rig import CAMERA_TOPIC, Rig, load_messages
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, Range
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray

RATE_HZ = 30
SIZES_WH = ((1280, 720), (640, 480), (1280, 720), (720, 1280), (1280, 720), (1920, 1080))
FAULT_INTERVAL_S = 5.0
BAD_FRAME_INTERVAL = 97
WARM_UP_SHARE = 0.2
# A restarted camera has to be found again first.
STALL_S = 3.0
MAX_GROWTH = 0.05
OUTPUTS = {
    "detections": Detection2DArray,
    "detections_3d": Detection3DArray,
    "image_enhanced": Image,
    "image_annotated/compressed": CompressedImage,
}
# The camera and the altimeter, both looking straight down.
MOUNTS = {"optical": Quaternion(x=1.0, w=0.0), "sonar": Quaternion(y=0.5**0.5, w=0.5**0.5)}


class RoughCamera:
    def __init__(self, rig: Rig, source: str) -> None:
        self._rig, self.sent, self._offset_ns = rig, 0, 0
        footage = {size_wh: load_messages(source, size_wh) for size_wh in set(SIZES_WH)}
        self._sizes = itertools.cycle(footage[size_wh] for size_wh in SIZES_WH)
        self._messages = next(self._sizes)
        self._jumps_ns = itertools.cycle((-600 * 10**9, 600 * 10**9))
        self._reliabilities = itertools.cycle(
            (ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE)
        )
        kinds = {"/camera/camera_info": CameraInfo, "/altitude": Range, "/tf": TFMessage}
        self._others = [rig.node.create_publisher(kind, topic, 5) for topic, kind in kinds.items()]
        faults = itertools.cycle((self._restart, self._jump, self._resize))
        rig.node.create_timer(1 / RATE_HZ, self._send)
        rig.node.create_timer(FAULT_INTERVAL_S, lambda: next(faults)())

    def _restart(self) -> None:
        qos = QoSProfile(depth=2, reliability=next(self._reliabilities))
        self._rig.node.destroy_publisher(self._rig.camera)
        self._rig.camera = self._rig.node.create_publisher(Image, CAMERA_TOPIC, qos)

    def _jump(self) -> None:
        self._offset_ns += next(self._jumps_ns)

    def _resize(self) -> None:
        self._messages = next(self._sizes)

    def _send(self) -> None:
        self.sent += 1
        frame = copy.copy(self._messages[self.sent % len(self._messages)])
        stamp = frame.header.stamp
        stamp.sec, stamp.nanosec = divmod(time.time_ns() + self._offset_ns, 10**9)
        lens = [frame.width, 0, frame.width / 2, 0, frame.width, frame.height / 2, 0, 0, 1]
        info = CameraInfo(width=frame.width, height=frame.height, k=np.array(lens, float))
        altitude = Range(header=Header(stamp=stamp, frame_id="sonar"), range=1.3, max_range=50.0)
        poses = [
            TransformStamped(header=Header(stamp=stamp, frame_id="odom"), child_frame_id=name)
            for name in MOUNTS
        ]
        for pose, turn in zip(poses, MOUNTS.values(), strict=True):
            pose.transform.rotation = turn
        for publisher, message in zip(
            self._others, (info, altitude, TFMessage(transforms=poses)), strict=True
        ):
            publisher.publish(message)
        if self.sent % BAD_FRAME_INTERVAL == 0:
            frame.data = frame.data[:1000]
        self._rig.camera.publish(frame)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="sim", help="footage to take frames from")
    parser.add_argument("--minutes", type=float, default=30.0)
    a, rig = parser.parse_args(), Rig()
    camera, counts = RoughCamera(rig, a.source), Counter()
    last_s: dict[str, float] = {}
    longest_s = dict.fromkeys(OUTPUTS, 0.0)

    def note(topic: str, _: Any) -> None:
        now_s = time.monotonic()
        longest_s[topic] = max(longest_s[topic], now_s - last_s.get(topic, now_s))
        last_s[topic] = now_s
        counts[topic] += 1

    for topic, kind in OUTPUTS.items():
        rig.node.create_subscription(kind, f"/uw/{topic}", partial(note, topic), 5, raw=True)
    with rig.launched(["range_topic:=/altitude"]):
        rig.seconds_until(lambda: len(last_s) == len(OUTPUTS))
        (node,), memory_mb = rig.nodes(), []
        for _ in range(round(60 * a.minutes)):
            rig.run_for(1)
            if not node.is_running():
                sys.exit("The node died.")
            # Its own pages: the kernel may drop libraries' at any time, which would hide a leak.
            memory = node.memory_info()
            memory_mb.append((memory.rss - memory.shared) / 1e6)
        for topic in OUTPUTS:
            note(topic, None)
            print(f"{topic}: {counts[topic] - 1} of {camera.sent}, gap ≤ {longest_s[topic]:.2f} s")
    # Each stretch holds every resolution.
    _, warm, *_, last = map(np.median, np.array_split(memory_mb, round(1 / WARM_UP_SHARE)))
    print(f"Heap: {warm:.0f} MB after warm-up, {last:.0f} MB at the end ({last / warm - 1:+.1%})")
    sys.exit(max(longest_s.values()) > STALL_S or bool(last / warm - 1 > MAX_GROWTH))


if __name__ == "__main__":
    main()
