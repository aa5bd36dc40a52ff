"""A camera's messages, of rclpy or rosbags and of any type that we read, as frames."""

import re
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from uw_perception.frames.encodings import Decoder
from uw_perception.frames.frame import Frame, refusal

if TYPE_CHECKING:
    from uw_perception.frames.video.decoder import Decoded, VideoDecoder

CAMERA_TYPES = (
    "sensor_msgs/msg/Image",
    "sensor_msgs/msg/CompressedImage",
    "foxglove_msgs/msg/CompressedVideo",
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket",
)
# Drivers name the codec, or their encoder, such as libx264 and hevc_nvenc, amid other words.
CODECS = {"h264": re.compile(r"[hx]\.?264|avc"), "hevc": re.compile(r"[hx]\.?265|hevc")}
MAX_HEADER_BYTES = 1 << 16
AFTER_LOSS = "A video packet was lost; the frames up to the next key frame are left out."


def _format(message: Any) -> str | None:
    """None for a raw image."""
    if hasattr(message, "step"):
        return None
    return str(message.format if hasattr(message, "format") else message.encoding)


def video_codec(message: Any) -> str | None:
    """None if the message is a whole picture, which needs none of those before it."""
    text = (_format(message) or "").lower()
    return next((codec for codec, pattern in CODECS.items() if pattern.search(text)), None)


class MessageDecoder:
    """Give it every message of one camera, in order, from one thread.

    Video packets are decoded at once, as later ones build on them. All else waits for
    `Frame.decode_bgr`, so a frame that is dropped costs little. The frames have no names.
    """

    def __init__(self, significant_bits: int = 0) -> None:
        self._images = Decoder(significant_bits)
        self._video: VideoDecoder[tuple[Frame, bool]] | None = None
        self._codec: str | None = None

    @property
    def waiting(self) -> int:
        """How many messages have not given their frames yet."""
        return self._video.waiting if self._video else 0

    def decode(self, message: Any) -> list[Frame]:
        """Usually the message's own frame; with B-frames, none or earlier ones."""
        # CompressedVideo has no header.
        header = getattr(message, "header", message)
        stamp = header.timestamp if header is message else header.stamp
        decode_bgr = partial(self._decode_image, message)
        frame = Frame("", decode_bgr, int(stamp.sec * 10**9 + stamp.nanosec), header.frame_id)
        if (codec := video_codec(message)) is None:
            return [frame]
        return self._decode_packet(bytes(message.data), codec, frame)

    def flush(self) -> list[Frame]:
        """At the end: the frames that were held back."""
        return _frames(self._video.flush()) if self._video else []

    def _decode_image(self, message: Any) -> Any:
        if (text := _format(message)) is None:
            return self._images.decode_message(message)
        return self._images.decode_compressed(bytes(message.data), text)

    def _decode_packet(self, data: bytes, codec: str, frame: Frame) -> list[Frame]:
        # Imported here, so that a camera with no video does not load FFmpeg.
        import av

        from uw_perception.frames.video.bitstream import LossDetector, is_only_headers
        from uw_perception.frames.video.decoder import VideoDecoder

        if self._video is None or codec != self._codec:
            self._video, self._codec, self._losses = VideoDecoder(codec), codec, LossDetector()
            self._headers = b""
        if not data:
            return [replace(frame, decode_bgr=refusal("The video packet is empty."))]
        if is_only_headers(data, codec):
            self._headers = (self._headers + data)[-MAX_HEADER_BYTES:]
            return []
        data, self._headers = self._headers + data, b""
        follows_loss = codec == "h264" and self._losses.follows_loss(data)
        return _frames(self._video.decode(av.Packet(data), (frame, follows_loss)))


def _frames(decoded: "Decoded[tuple[Frame, bool]]") -> list[Frame]:
    return [
        replace(frame, decode_bgr=refusal(AFTER_LOSS) if follows_loss else to_bgr)
        for (frame, follows_loss), to_bgr in decoded
    ]
