"""The lifecycle node that enhances frames, detects objects in them, or both."""

import gc
import re
from collections import ChainMap
from dataclasses import replace
from typing import Any

import cv2
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.qos import DurabilityPolicy, QoSProfile
from vision_msgs.msg import LabelInfo, VisionClass

from uw_perception.errors import InputError, UwError
from uw_perception.options import OPTIONS
from uw_perception.pipeline import Pipeline
from uw_perception.ros import outputs, settings
from uw_perception.ros.camera import Camera
from uw_perception.ros.diagnostics import Diagnostics
from uw_perception.ros.links import POLL_INTERVAL_S
from uw_perception.ros.spinning import Closing
from uw_perception.ros.transforms import Transforms
from uw_perception.ros.worker import Worker

REPORT_INTERVAL_S = 1.0
POSITION_INTERVAL_S = 0.01
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


def _shorten_collections() -> None:
    """A crowd's messages set off full collections, each 30 ms long unless it skips what stays."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()


class PerceptionNode(Closing, LifecycleNode):  # type: ignore[misc]
    def __init__(self, name: str, enhances: bool, detects: bool) -> None:
        super().__init__(name)
        self._stages = {"enhancer": enhances, "detector": detects}
        self._values = {key: each.declare(self, key) for key, each in settings.NODE.items()}
        if self._values["threads"]:
            cv2.setNumThreads(self._values["threads"])
        self._pipeline: Pipeline | None = None
        self._active = False
        self._worker = Worker(self._process, self._values["hang_timeout_s"])
        self._transforms, self._diagnostics = Transforms(self), Diagnostics(self)
        self._cameras = self._make_cameras()
        self._labels = self.create_publisher(LabelInfo, "label_info", LATCHED) if detects else None
        self.add_on_set_parameters_callback(self._on_parameters)
        self._refuse_invalid_transitions()
        self.every(POLL_INTERVAL_S, self._poll)
        self.every(REPORT_INTERVAL_S, self._report)
        self._position_timer = self.every(POSITION_INTERVAL_S, self._publish_positions)
        if self._values["autostart"]:
            # Loaded out here, where a fault or a Ctrl-C ends the node; a transition swallows both.
            self._apply(dict(self._values), reload=True)
            self.trigger_configure()
            self.trigger_activate()

    def _make_cameras(self) -> list[Camera]:
        topics: dict[str, Any] = dict(outputs.ENHANCER_TOPICS) if self._stages["enhancer"] else {}
        if self._stages["detector"]:
            topics |= outputs.ANNOTATED_TOPICS | outputs.DETECTION_TOPICS
        shared = {key: each.declare(self, key) for key, each in settings.CAMERA.items()}
        named = settings.split_pairs("cameras", self._values["cameras"])
        cameras = []
        for name, topic in (named or {"": "image"}).items():
            own = {**shared, "image_topic": topic}
            if name and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
                raise InputError(f"The camera name '{name}' may hold only letters, digits and _.")
            for key, each in settings.CAMERA.items() if name else ():
                own[key] = replace(each, default=shared[key]).declare(self, f"{name}.{key}")
            if not self._stages["enhancer"]:
                own["image_topic"] = f"{name}/{outputs.ENHANCED}" if name else topic
            values = ChainMap(own, self._values)
            cameras.append(
                Camera(self, name, values, topics, self._transforms, self._worker.submit)
            )
        return cameras

    def _refuse_invalid_transitions(self) -> None:
        """rclpy lets the error of an invalid request, such as a second activate, end the node."""
        service = next(each for each in self.services if each.srv_type is ChangeState)
        change_state = service.callback

        def guarded(request: Any, response: Any) -> Any:
            try:
                return change_state(request, response)
            except rclpy_implementation.RCLError:
                return ChangeState.Response(success=False)

        service.callback = guarded

    def _apply(self, values: dict[str, Any], reload: bool) -> None:
        """All or nothing: if it raises, the node goes on as it was."""
        old = new = self._pipeline
        if reload:
            enhancer, detector = (
                values[kind] if runs else None for kind, runs in self._stages.items()
            )
            with self._worker.loading():
                new = Pipeline(enhancer, detector, values["backend"], threads=values["threads"])
                new.warm_up()
        if new:
            try:
                new = new.with_options(
                    **{k: values[k] for k, each in OPTIONS.items() if each.live and k in values}
                )
            except InputError:
                if reload:
                    new.close()
                raise
        self._values.update(values)
        self._pipeline = new
        if new and reload:
            self._release(old)
            _shorten_collections()
            if self._labels:
                names = [VisionClass(class_id=i, class_name=n) for i, n in enumerate(new.classes)]
                self._labels.publish(LabelInfo(class_map=names))
            self.get_logger().info(f"Ready, on the {new.backend} back end.")

    def _release(self, pipeline: Pipeline | None) -> None:
        self._worker.drain()
        if pipeline:
            pipeline.close()

    def _on_parameters(self, parameters: list[Any]) -> SetParametersResult:
        try:
            given = {p.name: p.value for p in parameters if p.name in settings.NODE}
            changes = {key: settings.NODE[key].checked(key, value) for key, value in given.items()}
            swaps = any(runs and kind in changes for kind, runs in self._stages.items())
            self._apply(self._values | changes, reload=swaps and self._pipeline is not None)
        except (UwError, OSError) as error:
            self.get_logger().warning(f"Nothing was changed. {error}")
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def on_configure(self, _: Any) -> Any:
        try:
            self._apply(dict(self._values), reload=self._pipeline is None)
        except (UwError, OSError) as error:
            self.get_logger().error(str(error))
            return FAILURE
        return SUCCESS

    def on_activate(self, _: Any) -> Any:
        self._active = True
        return SUCCESS

    def on_deactivate(self, _: Any) -> Any:
        self._active = False
        self._poll()
        self._worker.drain()
        return SUCCESS

    def on_cleanup(self, state: Any) -> Any:
        self.on_deactivate(state)
        old, self._pipeline = self._pipeline, None
        self._release(old)
        return SUCCESS

    on_shutdown = on_cleanup

    def _process(self, camera: Camera, message: Any, arrived_s: float) -> None:
        if pipeline := self._pipeline:
            camera.process(pipeline, message, arrived_s)

    def _poll(self) -> None:
        for camera in self._cameras:
            camera.poll(self._active, self._diagnostics.is_watched())
        wanted = any(camera.wants_positions for camera in self._cameras)
        self._transforms.poll(wanted)
        if wanted == self._position_timer.is_canceled():
            self._position_timer.reset() if wanted else self._position_timer.cancel()

    def _publish_positions(self) -> None:
        for camera in self._cameras:
            camera.publish_positions()

    def _report(self) -> None:
        self._worker.watch()
        self._diagnostics.report(self._cameras, self._pipeline, self._active)

    def close(self) -> None:
        self.on_cleanup(None)
        if skipped := sum(camera.vitals.skipped.count for camera in self._cameras):
            self.get_logger().warning(f"Skipped {skipped} bad frames in all.")
        super().close()
