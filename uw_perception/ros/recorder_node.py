"""Writes an image topic to a video file."""

import time
from pathlib import Path
from typing import Any

from rclpy.node import Node

from uw_perception.errors import FrameError, InputError
from uw_perception.frames.encodings import Decoder
from uw_perception.frames.frame import header_stamp_ns
from uw_perception.frames.skips import SkippedFrames
from uw_perception.frames.video_writer import VideoWriter
from uw_perception.ros.parameters import declare
from uw_perception.ros.spinning import Closing
from uw_perception.ros.topic_reader import POLL_INTERVAL_S, TopicReader, image_choices


class RecorderNode(Closing, Node):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("recorder")
        path = Path(declare(self, "path")).expanduser()
        if path.exists():
            raise InputError(f"{path} exists; record to another file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._video, self._decoder, self._skipped = VideoWriter(path), Decoder(), SkippedFrames()
        reader = TopicReader(self, image_choices(self, "image"), self._on_image)
        self.every(POLL_INTERVAL_S, lambda: reader.poll(needed=True))

    def _on_image(self, message: Any) -> None:
        time_ns = header_stamp_ns(message.header) or time.monotonic_ns()
        try:
            self._video.write(self._decoder.decode_message(message), time_ns)
        except FrameError as error:
            self._skipped.add(error)

    def close(self) -> None:
        self._video.close()
        super().close()
