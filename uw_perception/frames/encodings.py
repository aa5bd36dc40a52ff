"""The pixel layouts of `sensor_msgs/Image` and `CompressedImage`, decoded without ROS."""

import io
from typing import Any, NamedTuple

import cv2
import numpy as np
import PIL.Image

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.errors import FrameError
from uw_perception.frames.bit_depth import BitDepthEstimator
from uw_perception.frames.frame import MAX_PIXELS, check_size


class Layout(NamedTuple):
    channels: int
    bytes_per_value: int
    to_bgr: int | None


_COLOURS = {
    "bgr": (3, None),
    "rgb": (3, cv2.COLOR_RGB2BGR),
    "bgra": (4, cv2.COLOR_BGRA2BGR),
    "rgba": (4, cv2.COLOR_RGBA2BGR),
    "mono": (1, cv2.COLOR_GRAY2BGR),
    # ROS names a mosaic by its first four pixels, OpenCV by two from the second row and column.
    "bayer_rggb": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2BGR),
}
LAYOUTS = {
    f"{name}{8 * size}": Layout(channels, size, to_bgr)
    for name, (channels, to_bgr) in _COLOURS.items()
    for size in (1, 2)
} | {
    "uyvy": Layout(2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "yuyv": Layout(2, 1, cv2.COLOR_YUV2BGR_YUY2),
    "nv12": Layout(1, 1, cv2.COLOR_YUV2BGR_NV12),
    "nv21": Layout(1, 1, cv2.COLOR_YUV2BGR_NV21),
}
ALIASES = {
    "8uc1": "mono8", "8uc3": "bgr8", "8uc4": "bgra8", "16uc3": "bgr16", "16uc4": "bgra16",
    "yuv422": "uyvy", "yuv422_yuy2": "yuyv",
}  # fmt: skip
# REP 118 gives these to depth images: the type of their values, and its unit in metres.
DEPTH_ENCODINGS = {"16uc1": ("u2", 0.001), "32fc1": ("f4", 1.0)}
JPEG_END = b"\xff\xd9"


class Decoder:
    """Turns one camera's frames into uint8 BGR.

    A 16-bit message does not say how many of its bits are used; unless told, the decoder learns it.
    """

    def __init__(self, significant_bits: int = 0) -> None:
        self._stated_bits, self._depth = significant_bits, BitDepthEstimator()

    def decode_message(self, message: Any) -> Pixels:
        """An image message of rclpy or rosbags. The result may share the message's memory."""
        if hasattr(message, "format"):
            return self.decode_compressed(bytes(message.data), message.format)
        encoding = message.encoding.strip().lower()
        _refuse_depth(encoding)
        encoding = ALIASES.get(encoding, encoding)
        if encoding not in LAYOUTS:
            raise FrameError(
                f"The encoding {message.encoding[:40]!r} is not one of: {', '.join(LAYOUTS)}."
            )
        return self._to_bgr(_unpack(message, encoding), encoding)

    def decode_compressed(
        self, data: bytes, format_text: str = "", upright: bool = False
    ) -> Pixels:
        """An image file's bytes. `upright` follows its EXIF orientation."""
        original, _, packing = (part.strip() for part in format_text.lower().partition(";"))
        _refuse_depth(original)
        _check_file(data)
        flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
        flags |= 0 if upright else cv2.IMREAD_IGNORE_ORIENTATION
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
        if pixels is None:
            raise FrameError("The compressed image is damaged or cut short.")
        if pixels.dtype not in (np.uint8, np.uint16):
            raise FrameError(f"The image holds {pixels.dtype} values; 8 or 16 bits are needed.")
        if pixels.ndim == 2:
            mosaic = original.startswith("bayer") and original in LAYOUTS
            return self._to_bgr(pixels, original if mosaic else "mono8")
        # The text after "compressed" is the order in which the encoder was given the channels.
        return self._to_bgr(pixels, "rgb8" if "compressed rgb" in packing else "bgr8")

    def _to_bgr(self, pixels: Pixels, encoding: str) -> Pixels:
        if pixels.dtype.itemsize == 2:
            pixels = self._to_8_bits(pixels.astype(np.uint16, copy=False))
        to_bgr = LAYOUTS[encoding].to_bgr
        return np.ascontiguousarray(pixels) if to_bgr is None else cv2.cvtColor(pixels, to_bgr)

    def _to_8_bits(self, pixels: Pixels) -> Pixels:
        bits = self._stated_bits or self._depth.estimate(pixels)
        # A shift in one pass: OpenCV rounds, so just under half a level is taken off first.
        step = 2.0 ** (8 - bits)
        return cv2.convertScaleAbs(pixels, alpha=step, beta=(step - 1) / 2)


def decode_depth(message: Any) -> tuple[Floats, float]:
    """A view of the message's values, and their unit in metres."""
    encoding = message.encoding.lower().replace("mono16", "16uc1")
    if encoding not in DEPTH_ENCODINGS:
        raise FrameError(f"A depth image must be 16UC1 or 32FC1, not {message.encoding[:40]!r}.")
    kind, unit_m = DEPTH_ENCODINGS[encoding]
    dtype = np.dtype(f"{'>' if message.is_bigendian else '<'}{kind}")
    check_size(message.width, message.height)
    if not message.width * dtype.itemsize <= message.step <= len(message.data) / message.height:
        raise FrameError("The depth image's size, step and data do not agree.")
    shape, strides = (message.height, message.width), (message.step, dtype.itemsize)
    return np.ndarray(shape, dtype, message.data, 0, strides), unit_m


def _refuse_depth(encoding: str) -> None:
    if encoding in DEPTH_ENCODINGS:
        raise FrameError(f"This is a depth image ({encoding.upper()}); choose the camera's topic.")


def _unpack(message: Any, encoding: str) -> Pixels:
    """The message's rows without their padding."""
    width, height, step = message.width, message.height, message.step
    check_size(width, height)
    channels, size, _ = LAYOUTS[encoding]
    data = np.frombuffer(message.data, np.uint8)
    rows, row_bytes = height, width * channels * size
    planar = encoding.startswith("nv")
    if (width % 2 and (planar or channels == 2)) or (height % 2 and planar):
        raise FrameError(
            f"{encoding} shares colour between pixels, so it cannot be {width}×{height}."
        )
    if encoding.startswith("bayer") and min(width, height) < 3:
        raise FrameError(f"A Bayer image of {width}×{height} is too small to interpolate.")
    if planar:
        rows = height * 3 // 2
        # Some drivers count the colour plane into the step, to keep the data at height × step.
        if len(data) == height * step == rows * width:
            step = width
    if step < row_bytes:
        raise FrameError(
            f"The step is {step} bytes, but {width} {encoding} pixels take {row_bytes}."
        )
    if len(data) < rows * step:
        raise FrameError(
            f"The image has {len(data)} data bytes, but {rows} rows × step is {rows * step}."
        )
    packed = data[: rows * step].reshape(rows, step)[:, :row_bytes]
    if size == 2:
        packed = np.ascontiguousarray(packed).view(">u2" if message.is_bigendian else "<u2")
    return packed.reshape(rows, width, channels)


def _check_file(data: bytes) -> None:
    """Refuse from the header alone, before a small file can become a huge picture."""
    stream = io.BytesIO(data)
    try:
        header = PIL.Image.open(stream)
    except PIL.Image.DecompressionBombError as error:
        raise FrameError(
            f"The image is over the limit of {MAX_PIXELS // 10**6} megapixels."
        ) from error
    except (OSError, ValueError) as error:
        raise FrameError(
            f"The {len(data)} bytes are not a JPEG, PNG or other known image."
        ) from error
    check_size(*header.size)
    # Some OpenCV builds fill the missing part with grey. The stream is past any EXIF thumbnail.
    if header.format == "JPEG" and data.rfind(JPEG_END) < stream.tell():
        raise FrameError("The JPEG is cut short.")


def encode(image_bgr: Pixels, suffix: str, jpeg_quality: int = 90) -> Pixels:
    """The bytes of a ".png" or ".jpg" file, as a flat array."""
    settings = [cv2.IMWRITE_JPEG_QUALITY, jpeg_quality] if suffix == ".jpg" else []
    return cv2.imencode(suffix, image_bgr, settings)[1].ravel()


# How compressed_image_transport describes what `encode` makes of a BGR frame.
JPEG_FORMAT = "bgr8; jpeg compressed bgr8"
