"""The lifecycle node that enhances frames, detects objects in them, or both."""

import gc
import json
import math
from collections import ChainMap
from typing import Any

import cv2
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from std_srvs.srv import Trigger
from vision_msgs.msg import LabelInfo, VisionClass

from uw_perception.errors import InputError, UwError
from uw_perception.frames.frame import Frame
from uw_perception.options import OPTIONS, Options
from uw_perception.parameters import PERCEPTION, camera_topics, refuse_unknown, with_cameras
from uw_perception.pipeline import Pipeline
from uw_perception.ros import publishers
from uw_perception.ros.camera_channel import CameraChannel
from uw_perception.ros.diagnostics import Diagnostics
from uw_perception.ros.launch_parameters import MISSPELT_LIKENESS
from uw_perception.ros.messages import LATCHED
from uw_perception.ros.parameters import checked, declare, given
from uw_perception.ros.spinning import Closing
from uw_perception.ros.topic_reader import POLL_INTERVAL_S
from uw_perception.ros.transforms import Transforms
from uw_perception.ros.worker import Worker

REPORT_INTERVAL_S = 1.0
# Remapped to the camera's own topic when its frames come by another, as that name tells whether
# they are rectified.
ORIGIN = "camera_image"
SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


def _shorten_collections() -> None:
    """A crowd's messages set off full collections, each 30 ms long unless it skips what stays."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()


def _check_sized_classes(values: dict[str, Any], classes: list[str]) -> None:
    for name, _ in values["object_sizes"]:
        if classes and name.casefold() not in map(str.casefold, classes):
            raise InputError(
                f"The detector has no class {name} for object_sizes; it has: {', '.join(classes)}."
            )


class PerceptionNode(Closing, LifecycleNode):  # type: ignore[misc]
    """One set of models, which serves one camera or several in turn."""

    def __init__(self, name: str, enhances: bool, detects: bool) -> None:
        super().__init__(name)
        self._stages = {"enhancer": enhances, "detector": detects}
        self._values = {key: declare(self, key) for key in PERCEPTION}
        self._refuse_misspelt_names()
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
        if detects:
            self.create_service(Trigger, "reset", self._on_reset)
        if self._values["autostart"]:
            # Loaded out here, where a fault or a Ctrl-C ends the node; a transition swallows both.
            self._apply(dict(self._values), reload=True)
            self.trigger_configure()
            self.trigger_activate()

    def _refuse_misspelt_names(self) -> None:
        """Whoever starts a node may also give it parameters that are meant for other nodes."""
        cameras = camera_topics(self._values["cameras"])
        names = [name for name in given(self) if name.rpartition(".")[0] in ("", *cameras)]
        refuse_unknown(names, with_cameras(cameras), "The node was given", MISSPELT_LIKENESS)

    def _make_cameras(self) -> list[CameraChannel]:
        topics: dict[str, Any] = (
            dict(publishers.ENHANCER_TOPICS) if self._stages["enhancer"] else {}
        )
        if self._stages["detector"]:
            topics |= publishers.ANNOTATED_TOPICS | publishers.DETECTION_TOPICS
        cameras, origin = [], self.resolve_topic_name(ORIGIN)
        for name, topic in (camera_topics(self._values["cameras"]) or {"": "image"}).items():
            own = {"image_topic": topic, "camera_topic": self.resolve_topic_name(topic)}
            for key, option in PERCEPTION.items():
                if name and option.per_camera:
                    own[key] = declare(self, key, name, default=self._values[key])
            if name and not self._stages["enhancer"]:
                own["image_topic"] = f"{name}/{publishers.ENHANCED}"
            elif not name and origin != self.resolve_topic_name(ORIGIN, only_expand=True):
                own["camera_topic"] = origin
            values = ChainMap(own, self._values)
            cameras.append(
                CameraChannel(self, name, values, topics, self._transforms, self._worker.submit)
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
        # Masks and bit depths belong to the cameras.
        shared = {key: values[key] for key, option in OPTIONS.items() if not option.per_camera}
        shared |= {kind: "none" for kind, runs in self._stages.items() if not runs}
        options = Options(**shared)
        old = self._pipeline
        if reload:
            with self._worker.loading():
                new = Pipeline.from_options(options)
                new.warm_up()
            if not old:
                _check_sized_classes(values, new.classes)
            self._pipeline = new
            self._release(old)
            _shorten_collections()
            self.get_logger().info(f"Ready, on the {new.backend} back end.")
        elif old:
            self._pipeline = old.with_options(options)
        self._values.update(values)
        if self._labels and self._pipeline:
            self._labels.publish(self._label_info(self._pipeline))

    def _label_info(self, pipeline: Pipeline) -> LabelInfo:
        """It holds one threshold, so that is the lowest of the classes that are published."""
        names = [VisionClass(class_id=i, class_name=n) for i, n in enumerate(pipeline.classes)]
        lowest = min(filter(math.isfinite, pipeline.min_scores.values()), default=0)
        info = LabelInfo(class_map=names, threshold=float(lowest))
        info.header.stamp = self.get_clock().now().to_msg()
        return info

    def _release(self, pipeline: Pipeline | None) -> None:
        self._worker.drain()
        if pipeline:
            pipeline.close()

    def _on_parameters(self, parameters: list[Any]) -> SetParametersResult:
        try:
            asked = {p.name: p.value for p in parameters if p.name in PERCEPTION}
            changes = {key: checked(PERCEPTION[key], key, value) for key, value in asked.items()}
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

    def _process(self, camera: CameraChannel, frame: Frame, arrived_s: float) -> None:
        if pipeline := self._pipeline:
            camera.process(pipeline, frame, arrived_s)

    def _poll(self) -> None:
        detects = bool(self._pipeline and self._pipeline.detector)
        for camera in self._cameras:
            camera.poll(self._active, detects, self._diagnostics.is_watched())
        self._transforms.poll(any(camera.wants_positions for camera in self._cameras))

    def _on_reset(self, _: Any, response: Any) -> Any:
        # The frame in hand belongs to the old count.
        self._worker.drain()
        counts = {camera.name or "camera": camera.stream.counts for camera in self._cameras}
        for camera in self._cameras:
            camera.reset()
        response.success, response.message = True, json.dumps(counts)
        self.get_logger().info(f"A new count begins. The old one: {response.message}")
        return response

    def _report(self) -> None:
        self._worker.watch()
        self._diagnostics.report(self._cameras, self._pipeline, self._active)

    def close(self) -> None:
        for camera in self._cameras:
            camera.close()
        self.on_cleanup(None)
        if skipped := sum(camera.stats.skipped.count for camera in self._cameras):
            self.get_logger().warning(f"Skipped {skipped} bad frames in all.")
        super().close()
