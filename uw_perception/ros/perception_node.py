"""The node that enhances frames, detects objects in them, or both."""

import time
from typing import Any, NamedTuple

import numpy as np
from vision_msgs.msg import Detection2DArray

from uw_perception.detect.drawing import draw_detections
from uw_perception.errors import FrameError
from uw_perception.frames.encodings import Decoder
from uw_perception.frames.frame import header_stamp_ns
from uw_perception.frames.skips import SkippedFrames
from uw_perception.pipeline import Pipeline
from uw_perception.ros.camera_link import RELIABILITIES, CameraLink
from uw_perception.ros.image_publisher import ImagePublisher
from uw_perception.ros.messages import to_detection_array
from uw_perception.ros.parameters import declare
from uw_perception.ros.spinning import ClosingNode

DETECTIONS_DEPTH = 10


class _Readers(NamedTuple):
    enhanced: bool
    annotated: bool
    detections: bool


class PerceptionNode(ClosingNode):
    def __init__(self, name: str, enhances: bool, detects: bool) -> None:
        super().__init__(name)
        enhancer = detector = None
        if enhances:
            enhancer = declare(self, "enhancer", "default", "A name, a model folder or 'none'.")
        if detects:
            detector = declare(self, "detector", "default", "A name, a model folder or 'none'.")
            declare(self, "min_score", 0.3, "The lowest score that is published.",
                    limits=(0.0, 1.0), live=True)  # fmt: skip
        backend = declare(self, "backend", "auto", "'auto' takes TensorRT where it runs.",
                          choices=("auto", "tensorrt", "cpu"))  # fmt: skip
        reliability = declare(self, "reliability", "auto", "The input's; 'auto' follows it.",
                              choices=RELIABILITIES)  # fmt: skip
        bits = declare(self, "significant_bits", 0, "Of 16-bit input; 0 learns them.",
                       choices=(0, *range(8, 17)))  # fmt: skip
        declare(self, "jpeg_quality", 85, "Of the compressed topics.", limits=(1, 100), live=True)

        self._decoder, self._skipped = Decoder(bits), SkippedFrames()
        self._pipeline = Pipeline(enhancer, detector, backend)
        # The first frame pays for compiling and allocating, which a real one should not wait for.
        self._pipeline.process(np.zeros((64, 64, 3), np.uint8))

        self._enhanced = ImagePublisher(self, "image_enhanced") if enhances else None
        self._annotated = ImagePublisher(self, "image_annotated") if detects else None
        self._detections: Any = None
        # Empty arrays from a node with no detector would read as "nothing there".
        if self._pipeline.detector:
            self._detections = self.create_publisher(
                Detection2DArray, "detections", DETECTIONS_DEPTH
            )
        CameraLink(self, self._on_image, lambda: any(self._readers()), reliability)
        self.get_logger().info(f"Ready, on the {self._pipeline.backend} back end.")

    def _readers(self) -> _Readers:
        return _Readers(
            bool(self._enhanced and self._enhanced.is_read()),
            bool(self._annotated and self._annotated.is_read()),
            bool(self._detections and self._detections.get_subscription_count()),
        )

    def _on_image(self, message: Any) -> None:
        read, header = self._readers(), message.header
        if self._pipeline.detector:
            self._pipeline.min_score = self.get_parameter("min_score").value
        try:
            result = self._pipeline.process(
                self._decoder.decode_message(message),
                # A camera that leaves its stamps at zero still needs smoothing.
                header_stamp_ns(header) / 1e9 or time.monotonic(),
                want_image=read.enhanced or read.annotated,
                want_detections=read.detections or read.annotated,
            )
        except FrameError as error:
            self._skipped.add(error)
            return
        jpeg_quality = self.get_parameter("jpeg_quality").value
        if read.detections:
            self._detections.publish(to_detection_array(header, result.detections))
        if self._enhanced and read.enhanced:
            self._enhanced.publish(header, result.enhanced_bgr, jpeg_quality)
        if self._annotated and read.annotated:
            annotated_bgr = draw_detections(
                result.enhanced_bgr, result.detections, self._pipeline.classes
            )
            self._annotated.publish(header, annotated_bgr, jpeg_quality)

    def close(self) -> None:
        if self._skipped.count:
            self.get_logger().warning(f"Skipped {self._skipped.count} bad frames in all.")
        self._pipeline.close()
        super().close()
