"""Writes an image topic to a video file."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from rclpy.node import Node

from uw_perception.errors import FrameError, InputError
from uw_perception.frames.frame import Frame
from uw_perception.frames.messages import MessageDecoder
from uw_perception.frames.skips import SkippedFrames
from uw_perception.frames.timing import Retimer
from uw_perception.frames.video.writer import VideoWriter
from uw_perception.ros.parameters import declare
from uw_perception.ros.spinning import Closing
from uw_perception.ros.topic_reader import POLL_INTERVAL_S, TopicReader, image_choices

# Frames wait here while the disk takes the last fragment.
QUEUE_DEPTH = 10


class RecorderNode(Closing, Node):  # type: ignore[misc]
    """Records `image`, of any camera type, to the H.264 MP4 that `path` names."""

    def __init__(self) -> None:
        super().__init__("recorder")
        path = Path(declare(self, "path")).expanduser()
        if path.exists():
            raise InputError(f"{path} exists; record to another file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        self._video, self._skipped = VideoWriter(path), SkippedFrames()
        self._decoder, self._retimer = MessageDecoder(), Retimer()
        choices = [
            c._replace(depth=max(c.depth, QUEUE_DEPTH)) for c in image_choices(self, "image")
        ]
        reader = TopicReader(self, choices, self._on_image)
        self.every(POLL_INTERVAL_S, lambda: reader.poll(needed=True))

    def _on_image(self, message: Any) -> None:
        for frame in self._decoder.decode(message):
            self._record(self._retimer.retime(replace(frame, recorded_ns=time.monotonic_ns())))

    def _record(self, frames: list[Frame]) -> None:
        for frame in frames:
            try:
                self._video.write(frame.decode_bgr(), frame.time_ns)
            except FrameError as error:
                self._skipped.add(error)
            except InputError as error:
                # Not as a wrong setting, which would end the whole launch for a full disk.
                self.get_logger().fatal(str(error))
                raise SystemExit(1) from error

    def close(self) -> None:
        self._record(self._retimer.flush())
        self._video.close()
        super().close()
