"""/diagnostics: a status for each camera. A fault also goes to the log when it begins."""

import os
from collections.abc import Sequence
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from uw_perception.pipeline import Pipeline
from uw_perception.ros.camera_channel import CameraChannel
from uw_perception.ros.camera_stats import BAD_FRAMES


class Diagnostics:
    """Publishes the cameras' statuses, and remembers which faults it has logged."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._told: dict[str, set[str]] = {}

    def is_watched(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def report(
        self, cameras: Sequence[CameraChannel], pipeline: Pipeline | None, active: bool
    ) -> None:
        message = DiagnosticArray(status=[self._status(c, pipeline, active) for c in cameras])
        message.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(message)

    def _status(
        self, camera: CameraChannel, pipeline: Pipeline | None, active: bool
    ) -> DiagnosticStatus:
        silence = camera.silence()
        faults = {silence: silence} if silence else camera.warnings()
        # Bad frames have a throttled message of their own.
        for kind in faults.keys() - self._told.get(camera.name, ()) - {BAD_FRAMES}:
            self._node.get_logger().warning(f"{camera.reader.topic}: {faults[kind]}")
        self._told[camera.name] = set(faults)

        resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
        figures = {
            **camera.stats.figures(),
            "backend": pipeline.backend if pipeline else "none",
            "memory_mb": resident_pages * os.sysconf("SC_PAGE_SIZE") // 10**6,
            **{f"count_{name}": count for name, count in camera.stream.counts.items()},
        }
        state = "Running." if camera.read or camera.is_counting else "Idle: no output is read."
        sentences = [*faults.values()] or [state if active else "Not active."]
        if pipeline and pipeline.detector:
            figures["uncounted_s"] = f"{camera.uncounted_s:.1f}"
        level = DiagnosticStatus.WARN if faults or not active else DiagnosticStatus.OK
        return DiagnosticStatus(
            level=DiagnosticStatus.ERROR if silence else level,
            name=f"{self._node.get_fully_qualified_name()}: {camera.name or 'camera'}",
            hardware_id=camera.reader.topic,
            message=" ".join([*sentences, *camera.notes()]),
            values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
        )
