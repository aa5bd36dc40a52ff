"""The node's processor time for each frame, beside a bare relay and a plain node with YOLO26n."""

import argparse
import itertools
import os
from pathlib import Path

import psutil
from rclpy.serialization import deserialize_message
from ros_rig import Rig, load_messages
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray
from yolo_peers import onnx_file

WARM_UP_S = 1.5


def cpu_s(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def measure(
    rig: Rig, name: str, process: psutil.Process, found: list[bytes], seconds: float
) -> None:
    """With only the detections read, and then with the enhanced image too."""
    for read in ("detections", "detections and image"):
        if "image" in read:
            images = rig.node.create_subscription(
                Image, "/uw/image_enhanced", lambda _: None, 2, raw=True
            )
        rig.run_for(WARM_UP_S)
        found.clear()
        before_s = cpu_s(process)
        rig.run_for(seconds)
        spent_s = cpu_s(process) - before_s
        print(
            f"{name}, {read}: {1000 * spent_s / len(found):.1f} ms a frame, "
            f"{spent_s / seconds:.0%} of a core, {len(found) / seconds:.1f} frames a second"
        )
    rig.node.destroy_subscription(images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", default="sim", help="footage to take frames from")
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080), metavar=("W", "H"))
    parser.add_argument("--rate", type=float, default=30.0, help="in Hz")
    parser.add_argument("--seconds", type=float, default=10.0)
    parser.add_argument("--peers", type=Path, default=Path(".rig/peers"), help="where YOLO goes")
    parser.add_argument("launch_arguments", nargs="*", metavar="name:=value")
    a = parser.parse_args()
    model = onnx_file(a.peers, "yolo26n")
    # The camera and the reader get the first core, and the node the others.
    first, *others = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {first})
    frames, rig, found = itertools.cycle(load_messages(a.source, a.size)), Rig(others), []
    rig.node.create_subscription(Detection2DArray, "/uw/detections", found.append, 10, raw=True)

    def send() -> None:
        message = next(frames)
        message.header.stamp = rig.node.get_clock().now().to_msg()
        rig.camera.publish(message)

    rig.node.create_timer(1 / a.rate, send)
    with rig.launched(a.launch_arguments):
        rig.seconds_until(lambda: found)
        measure(rig, "Ours", rig.nodes()[0], found, a.seconds)
    counts = [len(deserialize_message(data, Detection2DArray).detections) for data in found]
    count = round(sum(counts) / len(counts))
    print(f"{count} objects a frame")
    programs = {"Relay": ["ros_relay.py"], "CLAHE and YOLO26n": ["ros_peer.py", model, str(count)]}
    for name, (script, *arguments) in programs.items():
        with rig.launched(arguments, script):
            rig.run_for(WARM_UP_S)
            found.clear()
            rig.seconds_until(lambda: found)
            measure(rig, name, rig.nodes()[0], found, a.seconds)


if __name__ == "__main__":
    main()
