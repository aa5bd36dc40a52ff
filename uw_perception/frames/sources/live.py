"""A live camera, as frames."""

import threading
from collections.abc import Iterator
from contextlib import closing

from uw_perception.frames.frame import Frame
from uw_perception.frames.sources.base import Source, Span
from uw_perception.frames.video.live import LiveCamera

STOP_LATENCY_S = 0.1


def open_live(location: str, span: Span, stop: threading.Event) -> Source:
    def frames() -> Iterator[Frame]:
        with closing(LiveCamera(location)) as camera:
            while not stop.is_set():
                if frame := camera.newest(STOP_LATENCY_S):
                    yield frame

    return Source("video", lambda: span.cut(frames()), None, is_live=True)
