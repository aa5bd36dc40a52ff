"""BGR frames as H.264, in the form that browsers and Foxglove play."""

from fractions import Fraction
from typing import Any

import av
import cv2
from av.video.frame import PictureType

from uw_perception.common.arrays import Pixels

# From ITU-T H.273. OpenCV converts by BT.601's matrix, which a player would not guess for HD.
BT601_MATRIX, BT709, LIMITED_RANGE = 6, 1, 1


def even_size_wh(image_bgr: Pixels) -> tuple[int, int]:
    """yuv420p halves the colour planes, so it needs even sides."""
    height, width = image_bgr.shape[:2]
    return width + width % 2, height + height % 2


def describe_pictures(context: Any, size_wh: tuple[int, int]) -> None:
    """Tell an encoder what `to_picture` gives it."""
    context.width, context.height = size_wh
    context.pix_fmt, context.colorspace, context.color_range = (
        "yuv420p",
        BT601_MATRIX,
        LIMITED_RANGE,
    )
    context.color_primaries = context.color_trc = BT709


def to_picture(image_bgr: Pixels, size_wh: tuple[int, int]) -> av.VideoFrame:
    height, width = image_bgr.shape[:2]
    if even_size_wh(image_bgr) != size_wh:
        image_bgr = cv2.resize(image_bgr, size_wh)
    elif width % 2 or height % 2:
        image_bgr = cv2.copyMakeBorder(image_bgr, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    planes: Pixels = cv2.cvtColor(image_bgr, cv2.COLOR_BGR2YUV_I420)
    return av.VideoFrame.from_numpy_buffer(planes, "yuv420p")


class H264Encoder:
    """One Annex B packet for each frame, at once: no B-frames, and headers on each key frame.

    `bit_rate` is in bits a second, and holds while at most `rate_hz` frames come in a second. A
    key frame comes after each `rate_hz` frames, and when the size changes.
    """

    def __init__(self, bit_rate: int, rate_hz: float) -> None:
        self.bit_rate, self.rate_hz = bit_rate, rate_hz
        self._context: Any = None

    def encode(self, image_bgr: Pixels, key_frame: bool = False) -> bytes:
        """`key_frame` asks for one now, as a new viewer needs."""
        size_wh = even_size_wh(image_bgr)
        if self._context is None or (self._context.width, self._context.height) != size_wh:
            self._context, self._count = self._open(size_wh), 0
        picture = to_picture(image_bgr, size_wh)
        picture.pts, self._count = self._count, self._count + 1
        picture.pict_type = PictureType.I if key_frame else PictureType.NONE
        return b"".join(map(bytes, self._context.encode(picture)))

    def _open(self, size_wh: tuple[int, int]) -> Any:
        context = av.CodecContext.create("libx264", "w")
        describe_pictures(context, size_wh)
        context.framerate = Fraction(self.rate_hz).limit_denominator(1001)
        context.gop_size, context.thread_count = max(round(self.rate_hz), 1), 1
        context.bit_rate = self.bit_rate
        context.options = {
            "preset": "superfast", "tune": "zerolatency", "profile": "baseline", "forced-idr": "1",
            "maxrate": str(self.bit_rate), "bufsize": str(self.bit_rate // 2),
        }  # fmt: skip
        return context
