"""Frames answered, latency, memory, start-up and respawn through `ros2 launch`."""

import argparse
import time
from functools import partial
from typing import Any

import numpy as np
from ros_rig import Rig, load_messages
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from uw_perception.frames.frame import header_stamp_ns

WARM_UP_S, DRAIN_S = 2.0, 0.5


def measure(rig: Rig, messages: list[Image], a: argparse.Namespace) -> None:
    sent_ns: list[int] = []
    latency_ms: dict[str, dict[int, float]] = {"detections": {}, "image_enhanced": {}}

    def send() -> None:
        message = messages[len(sent_ns) % len(messages)]
        sent_ns.append(time.monotonic_ns())
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(sent_ns[-1], 10**9)
        rig.camera.publish(message)

    def note(topic: str, message: Any) -> None:
        stamp_ns = header_stamp_ns(message.header)
        latency_ms[topic][stamp_ns] = (time.monotonic_ns() - stamp_ns) / 1e6

    for topic, kind in zip(latency_ms, (Detection2DArray, Image), strict=True):
        rig.node.create_subscription(kind, f"/uw/{topic}", partial(note, topic), 5)
    rig.node.create_timer(1 / a.rate, send)
    print(f"First result after {rig.seconds_until(lambda: latency_ms['detections']):.1f} s")
    rig.run_for(WARM_UP_S)
    first = len(sent_ns)
    rig.run_for(a.seconds)
    timed_ns = sent_ns[first:]
    rig.run_for(DRAIN_S)
    print("Sent {} frames of {}×{} in {:g} s".format(len(timed_ns), *a.size, a.seconds))
    for topic, by_stamp in latency_ms.items():
        answered_ms = [by_stamp[stamp] for stamp in timed_ns if stamp in by_stamp]
        median_ms, p95_ms = np.percentile(answered_ms, (50, 95))
        share = len(answered_ms) / len(timed_ns)
        print(f"{topic}: {share:.1%} answered, median {median_ms:.1f} ms, p95 {p95_ms:.1f} ms")
    print(f"The node's own time for a frame: {rig.figures['processing_ms']} ms")
    for node in rig.nodes():
        print(f"{node.name()}: {node.memory_info().rss / 1e6:.0f} MB resident")

    rig.nodes()[0].kill()
    killed_ns = time.monotonic_ns()
    back_s = rig.seconds_until(lambda: next(reversed(latency_ms["detections"])) > killed_ns)
    print(f"From a killed node to the next detection: {back_s:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="sim", help="footage to take frames from")
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080), metavar=("W", "H"))
    parser.add_argument("--rate", type=float, default=30.0, help="in Hz")
    parser.add_argument("--seconds", type=float, default=20.0)
    parser.add_argument("launch_arguments", nargs="*", metavar="name:=value")
    a = parser.parse_args()
    messages, rig = load_messages(a.source, a.size), Rig()
    with rig.launched(a.launch_arguments):
        measure(rig, messages, a)


if __name__ == "__main__":
    main()
