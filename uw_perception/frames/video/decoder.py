"""Packets in, pictures out, and an error in the place of each picture that was lost."""

import math
import threading
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Generic, TypeVar

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from uw_perception.common.arrays import Pixels
from uw_perception.errors import FrameError
from uw_perception.frames.frame import MAX_PIXELS, ToBgr, refusal

Tag = TypeVar("Tag")
Decoded = list[tuple[Tag, ToBgr]]
# Twice the 16 pictures that H.264 and H.265 may hold back, for fields, and some for threads.
MAX_DELAY_PACKETS = 40
TURNS = {90: cv2.ROTATE_90_COUNTERCLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_CLOCKWISE}
DAMAGED = "The video is damaged here."
NO_KEY_FRAME = "The video cannot be decoded before its first key frame."


@dataclass
class _Sent(Generic[Tag]):
    tag: Tag
    pts: int | None
    is_hidden: bool  # outside the file's edit list
    is_suspect: bool = False


class VideoDecoder(Generic[Tag]):
    """Gives each packet's tag back, in the order of display, with a call that makes its BGR image.

    That call costs a third of the decoding, so it is left to whoever wants the picture, on any
    thread. It raises FrameError if the picture was lost.
    """

    def __init__(self, codec: Any, threads: int = 1) -> None:
        """`codec` is a name, or a stream's own context. Each further thread delays by a frame."""
        self._context: Any = av.CodecContext.create(codec, "r") if isinstance(codec, str) else codec
        self._context.thread_count, self._context.thread_type = threads, "AUTO"
        self._context.options = {"max_pixels": str(MAX_PIXELS)}
        self._sent: dict[int, _Sent[Tag]] = {}
        self._serials = count()
        self._shown_pts: float = -math.inf
        self._cause = NO_KEY_FRAME
        # In other codecs, and for a second field, a sound packet may have no picture of its own.
        self._is_h26x = self._context.name in ("h264", "hevc")
        self._is_interlaced = False
        self._reformatter, self._reformatting = VideoReformatter(), threading.Lock()

    @property
    def waiting(self) -> int:
        """How many packets have not been answered yet."""
        return len(self._sent)

    def decode(self, packet: Any, tag: Tag, pts: int | None = None) -> Decoded[Tag]:
        """With `pts`, a lost picture keeps its place even among B-frames."""
        # FFmpeg hands a packet's pts on to its picture and makes no other use of it.
        packet.pts = serial = next(self._serials)
        self._sent[serial] = _Sent(tag, pts, packet.is_discard)
        decoded = self._receive(packet)
        return self._give_up(list(self._sent)[:-MAX_DELAY_PACKETS]) + decoded

    def flush(self) -> Decoded[Tag]:
        """The pictures that were held back. The decoder can then take the next key frame."""
        decoded = self._receive(None) + self._give_up(list(self._sent))
        self._context.flush_buffers()
        return decoded

    def _receive(self, packet: Any) -> Decoded[Tag]:
        try:
            pictures = self._context.decode(packet)
        except av.FFmpegError:
            # With threads, the error is that of some earlier packet.
            for sent in self._sent.values():
                sent.is_suspect = True
            return []
        decoded: Decoded[Tag] = []
        for picture in pictures:
            if picture.pts not in self._sent:
                continue
            sent = self._sent.pop(picture.pts)
            self._is_interlaced = picture.interlaced_frame
            decoded += self._give_up(self._overtaken(picture.pts, sent.pts))
            self._cause = DAMAGED
            to_bgr = refusal(DAMAGED) if picture.is_corrupt else partial(self._to_bgr, picture)
            decoded.append((sent.tag, to_bgr))
        return decoded

    def _overtaken(self, serial: int, pts: int | None) -> list[int]:
        """The packets whose pictures should have come before this one."""
        if not self._context.has_b_frames or (pts is None and self._cause == NO_KEY_FRAME):
            overtaken = [earlier for earlier in self._sent if earlier < serial]
        else:
            overtaken = [
                other
                for other, sent in self._sent.items()
                if pts is not None and sent.pts is not None and self._shown_pts < sent.pts < pts
            ]
        self._shown_pts = self._shown_pts if pts is None else pts
        return overtaken

    def _give_up(self, serials: list[int]) -> Decoded[Tag]:
        owes_picture = (self._is_h26x or self._cause == NO_KEY_FRAME) and not self._is_interlaced
        lost = sorted(map(self._sent.pop, serials), key=lambda sent: sent.pts or 0)
        return [
            (sent.tag, refusal(self._cause))
            for sent in lost
            if (owes_picture or sent.is_suspect) and not sent.is_hidden
        ]

    def _to_bgr(self, picture: av.VideoFrame) -> Pixels:
        try:
            with self._reformatting:
                converted = self._reformatter.reformat(picture, format="bgr24", threads=1)
        except av.FFmpegError as error:
            raise FrameError(f"The video's colours cannot be converted: {error}.") from error
        image_bgr = converted.to_ndarray()
        turn = TURNS.get(picture.rotation % 360)
        return np.ascontiguousarray(image_bgr) if turn is None else cv2.rotate(image_bgr, turn)
