"""Frames answered, latency, memory, start-up and respawn through `ros2 launch`."""

import argparse
import struct
import time
from functools import partial

import numpy as np
from rclpy.serialization import deserialize_message
from ros_rig import CAMERA_TOPIC, Rig, load_messages
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

WARM_UP_S, DRAIN_S = 2.0, 0.5
CDR_PREFIX_BYTES = 4


def measure(rig: Rig, messages: list[Image], a: argparse.Namespace) -> None:
    sent_ns: list[int] = []
    prefixes = [f"/uw/c{i}" for i in range(a.cameras)] if a.cameras > 1 else ["/uw"]
    kinds = {"detections": Detection2DArray, "image_enhanced": Image}
    latency_ms: dict[str, dict[int, float]] = {f"{p}/{t}": {} for p in prefixes for t in kinds}
    found = latency_ms[f"{prefixes[0]}/detections"]
    objects: list[int] = []

    def send() -> None:
        message = messages[len(sent_ns) % len(messages)]
        sent_ns.append(time.monotonic_ns())
        message.header.stamp.sec, message.header.stamp.nanosec = divmod(sent_ns[-1], 10**9)
        rig.camera.publish(message)

    def note(topic: str, serialised: bytes) -> None:
        # Left packed, as unpacking a crowd here would take a core from the node.
        seconds, nanoseconds = struct.unpack_from("<iI", serialised, CDR_PREFIX_BYTES)
        stamp_ns = seconds * 10**9 + nanoseconds
        latency_ms[topic][stamp_ns] = (time.monotonic_ns() - stamp_ns) / 1e6
        if latency_ms[topic] is found and not objects:
            objects.append(len(deserialize_message(serialised, Detection2DArray).detections))

    for topic in latency_ms:
        kind = kinds[topic.rpartition("/")[2]]
        rig.node.create_subscription(kind, topic, partial(note, topic), 5, raw=True)
    rig.node.create_timer(1 / a.rate, send)
    print(f"First result after {rig.seconds_until(lambda: found):.1f} s, with {objects[0]} objects")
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
    if a.relay:
        return
    print(f"The node's own time for a frame: {rig.figures['processing_ms']} ms")
    for node in rig.nodes():
        print(f"{node.name()}: {node.memory_info().rss / 1e6:.0f} MB resident")

    rig.nodes()[0].kill()
    killed_ns = time.monotonic_ns()
    back_s = rig.seconds_until(lambda: next(reversed(found)) > killed_ns)
    print(f"From a killed node to the next detection: {back_s:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="sim", help="footage to take frames from")
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080), metavar=("W", "H"))
    parser.add_argument("--rate", type=float, default=30.0, help="in Hz")
    parser.add_argument("--seconds", type=float, default=20.0)
    parser.add_argument("--cameras", type=int, default=1, help="all of which see the same frames")
    parser.add_argument("--relay", action="store_true", help="the floor: a node that does no work")
    parser.add_argument("launch_arguments", nargs="*", metavar="name:=value")
    a = parser.parse_args()
    messages, rig = load_messages(a.source, a.size), Rig()
    if a.cameras > 1:
        a.launch_arguments += [
            "cameras:=" + ",".join(f"c{i}={CAMERA_TOPIC}" for i in range(a.cameras))
        ]
    with rig.launched(a.launch_arguments, "ros_relay.py" if a.relay else ""):
        measure(rig, messages, a)


if __name__ == "__main__":
    main()
