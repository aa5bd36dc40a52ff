import array

import cv2
import numpy as np
from rclpy.serialization import deserialize_message, serialize_message
from sensor_msgs.msg import CompressedImage, Image

from uw_perception.errors import FrameError
from uw_perception.frames.encodings import Decoder
from uw_perception.ros.rate_limiter import RateLimiter

ORDERS = {"bgr": "bgr", "rgb": "rgb", "bgra": "bgra", "rgba": "rgba", "mono": "g"}
PATTERNS = ("rggb", "bggr", "gbrg", "grbg")


def raw_message(rng):
    """A flat colour in a random layout, and that colour."""
    levels = dict(zip("bgra", rng.integers(0, 256, 4), strict=True))
    height, width = 2 * rng.integers(2, 12, 2)
    name, bits, big = (
        rng.choice([*ORDERS, *PATTERNS, "uyvy", "yuyv", "nv12", "nv21"]),
        rng.choice([8, 16]),
        int(rng.integers(2)),
    )
    expected_bgr = [levels["g" if name == "mono" else c] for c in "bgr"]
    if name in ORDERS or name in PATTERNS:
        cell = np.reshape(
            [levels[c] for c in ORDERS.get(name, name)], (1 if name in ORDERS else 2, -1)
        )
        values = np.tile(cell, (height // len(cell), width // len(cell))) * (
            257 if bits == 16 else 1
        )
        rows = values.astype(f"{'<>'[big]}u{bits // 8}").view(np.uint8)
        name = f"{'bayer_' * (name in PATTERNS)}{name}{bits}"
    else:
        b, g, r = expected_bgr
        luma = 0.299 * r + 0.587 * g + 0.114 * b
        yuv = {
            "y": 16 + luma * 219 / 255,
            "u": 128 + (b - luma) * 0.4957,
            "v": 128 + (r - luma) * 0.6266,
        }
        order = {"nv12": "uv", "nv21": "vu"}.get(name, name)
        rows = np.tile([yuv[c] for c in order], (height, width // 2))
        if len(order) == 2:
            rows = np.vstack([np.full((height, width), yuv["y"]), rows[: height // 2]])
        rows = np.rint(rows).astype(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, rng.integers(4))))
    shape = {"height": int(height), "width": int(width), "step": rows.shape[1], "is_bigendian": big}
    message = Image(encoding=str(name), data=array.array("B", rows.tobytes()), **shape)
    return message, np.full((height, width, 3), expected_bgr)


def compressed_message(rng):
    picture_bgr = np.full((*rng.integers(1, 40, 2), 3), rng.integers(0, 256, 3), np.uint8)
    suffix, text = [
        (".jpg", "jpeg"),
        (".jpg", ""),
        (".png", "png"),
        (".jpg", "rgb8; jpeg compressed bgr8"),
    ][rng.integers(4)]
    data = array.array("B", cv2.imencode(suffix, picture_bgr)[1].tobytes())
    return CompressedImage(format=text, data=data), picture_bgr


def ruin(message, rng):
    if isinstance(message, CompressedImage) or rng.random() < 0.4:
        size = int(rng.random() * 0.6 * len(message.data))
        message.data = (
            message.data[:size] if rng.random() < 0.7 else array.array("B", rng.bytes(size))
        )
        return
    faults = [
        ("width", 0),
        ("height", 0),
        ("step", message.width - 1),
        ("height", 2**32 - 1),
        ("width", 2**31),
        ("step", 2**32 - 1),
        ("encoding", "32FC1"),
        ("encoding", "é\n"),
        ("encoding", ""),
    ]
    setattr(message, *faults[rng.integers(len(faults))])


def test_10_000_messages_give_the_right_picture_or_a_refusal():
    rng, refusals = np.random.default_rng(0), 0
    for _ in range(10_000):
        message, expected_bgr = (raw_message if rng.random() < 0.7 else compressed_message)(rng)
        if ruined := rng.random() < 0.4:
            ruin(message, rng)
        received = deserialize_message(serialize_message(message), type(message))
        try:
            image_bgr = Decoder(16).decode_message(received)
        except FrameError as error:
            assert ruined, (message, error)
            assert len(str(error).split()) > 3
            refusals += 1
        else:
            assert not ruined, message
            assert image_bgr.shape == expected_bgr.shape
            assert np.abs(image_bgr.astype(int) - expected_bgr).max() <= 3, message
    assert 3500 < refusals < 4500


def test_a_rate_limit_holds_its_average_and_passes_a_camera_at_that_rate():
    times_s = np.arange(300) / 30 + np.random.default_rng(0).uniform(0, 0.003, 300)
    for rate_hz, expected in ((0, 300), (30, 300), (12, 120), (1, 10)):
        pace = RateLimiter()
        assert abs(sum(pace.admits(time_s, rate_hz) for time_s in times_s) - expected) <= 1
