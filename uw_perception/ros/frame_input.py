"""From a camera's messages to its frames. Each video packet is decoded, on a thread of its own."""

import threading
from collections.abc import Callable
from typing import Any

from uw_perception.frames.frame import Frame
from uw_perception.frames.messages import MessageDecoder, video_codec
from uw_perception.frames.video.backlog import Backlog
from uw_perception.frames.video.bitstream import has_key_frame
from uw_perception.ros.worker import exiting_on_failure

_GAP = object()


class FrameInput:
    """Calls `on_frame` with each frame, whose picture is made only if someone asks for it."""

    def __init__(self, significant_bits: int, on_frame: Callable[[Frame], None]) -> None:
        self._decoder, self._on_frame = MessageDecoder(significant_bits), on_frame
        self._packets: Backlog[Any] = Backlog()
        self._thread = threading.Thread(target=self._decode_packets, name="uw_video", daemon=True)

    def put(self, message: Any) -> int:
        """Returns how many packets were dropped, as their decoding had fallen behind."""
        if (codec := video_codec(message)) is None:
            self._decode(message)
            return 0
        if not self._thread.ident:
            self._thread.start()
        return self._packets.put(message, has_key_frame(bytes(message.data), codec))

    def note_gap(self) -> None:
        """What comes next does not build on what came before."""
        if self._thread.ident:
            self._packets.put(_GAP, is_key_frame=False)

    def close(self) -> None:
        self._packets.close()
        if self._thread.ident:
            self._thread.join()

    def _decode(self, message: Any) -> None:
        for frame in self._decoder.decode(message):
            self._on_frame(frame)

    def _decode_packets(self) -> None:
        with exiting_on_failure():
            while (message := self._packets.take()) is not None:
                if message is _GAP:
                    self._decoder.flush()
                else:
                    self._decode(message)
