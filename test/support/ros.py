"""A launched pipeline, and a node that plays its camera and its readers."""

import os
import re
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import rclpy
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from support.commands import wait_until

# `launch` keeps Python's own Ctrl-C handler and ignores what it raises. If that lands in a
# finaliser, Python prints it. A node's lines start with its name, so they never match.
SWALLOWED_BY_LAUNCH = re.compile(
    r"^Exception ignored in.*\nTraceback.*\n(?:  .*\n)+KeyboardInterrupt.*\n", re.MULTILINE
)


class Launch:
    def __init__(self, log_path, file, arguments):
        self._log_path = log_path
        pairs = [f"{name}:={value}" for name, value in arguments.items()]
        with log_path.open("w") as log:
            self.process = subprocess.Popen(
                # Started from a shell's background job, the launch would ignore Ctrl-C.
                ["env", "--default-signal=INT", "ros2", "launch", *file, *pairs],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    @property
    def log(self):
        return self._log_path.read_text()

    def pids(self):
        return [int(pid) for pid in re.findall(r"started with pid \[(\d+)", self.log)]

    def wait(self):
        self.process.wait(90)
        return self.log

    def interrupt(self):
        """As a terminal's Ctrl-C does, to every process of the launch."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGINT)
        return SWALLOWED_BY_LAUNCH.sub("", self.wait())


@contextmanager
def launched(folder, file=("uw_perception", "pipeline.launch.py"), **arguments):
    launch = Launch(folder / "launch.log", file, arguments)
    try:
        yield launch
    finally:
        try:
            if launch.process.poll() is None:
                launch.interrupt()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(launch.process.pid, signal.SIGKILL)
            print(launch.log)


class Peer:
    def __init__(self):
        self.node = rclpy.create_node("peer")

    def until(self, condition, what):
        return wait_until(
            condition, what, pause=lambda s: rclpy.spin_once(self.node, timeout_sec=s)
        )

    def pause(self, seconds):
        end_s = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end_s, "time to pass")

    def read(self, kind, topic, qos=100):
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        return messages

    def camera(self, kind=Image, topic="/camera/image_raw", reliability="RELIABLE"):
        qos = QoSProfile(depth=5, reliability=ReliabilityPolicy[reliability])
        return self.node.create_publisher(kind, topic, qos)

    def ask(self, camera, message, *readers):
        """Repeat a frame until each reader has an answer with its header; returns those."""

        def answers():
            found = [[m for m in reader if m.header == message.header] for reader in readers]
            return all(found) and [each[0] for each in found]

        camera.publish(message)
        timer = self.node.create_timer(0.5, lambda: camera.publish(message))
        try:
            return self.until(answers, f"answers to {message.header}")
        finally:
            self.node.destroy_timer(timer)

    def set(self, node, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, f"{node}/set_parameters", parameters=parameters).results[0]

    def until_status(self, text, meanwhile=lambda: None, camera="", condition=bool):
        """The first /diagnostics status from now on that says `text` and meets the condition."""
        reports = []
        reader = self.node.create_subscription(DiagnosticArray, "/diagnostics", reports.append, 10)
        timer = self.node.create_timer(0.1, meanwhile)
        try:
            return self.until(
                lambda: [
                    s
                    for r in reports
                    for s in r.status
                    if text in s.message and s.name.endswith(camera) and condition(s)
                ],
                text,
            )[0]
        finally:
            self.node.destroy_timer(timer)
            self.node.destroy_subscription(reader)

    def call(self, kind, service, **fields):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready, service)
        future = client.call_async(kind.Request(**fields))
        self.until(future.done, f"the reply of {service}")
        self.node.destroy_client(client)
        return future.result()


def figures(status):
    return {value.key: value.value for value in status.values}


def header(second, frame_id="down", nanosecond=7):
    return Header(frame_id=frame_id, stamp=Time(sec=second, nanosec=nanosecond))
