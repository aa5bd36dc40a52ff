"""Clips made by the ffmpeg program, whose frames show their own numbers."""

import json
import subprocess

import cv2
import numpy as np

SIZE_WH, RATE_HZ, KEY_INTERVAL = (160, 96), 25, 10
ENCODERS = {
    "h264": ("-c:v", "libx264", "-preset", "veryfast", "-sc_threshold", 0),
    "hevc": ("-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "log-level=0:open-gop=0"),
}
_TEXTURE = cv2.blur(np.random.default_rng(0).integers(0, 256, (96, 160, 3), np.uint8), (3, 3))


def numbered_bgr(number):
    """A texture that drifts, below the number's eight bits in black and white."""
    image_bgr = np.roll(_TEXTURE, 2 * number, 1)
    image_bgr[:32] = np.repeat(255 * (number >> np.arange(8) & 1), 20)[:, None]
    return image_bgr


def number_in(image_bgr):
    return sum(int(image_bgr[16, 10 + 20 * bit, 1] > 127) << bit for bit in range(8))


def is_intact(image_bgr):
    return cv2.absdiff(image_bgr, numbered_bgr(number_in(image_bgr))).mean() < 11


def ffmpeg(*arguments, stdin=None):
    command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True).stdout


def ffprobe(path, entries="stream:format"):
    command = ["ffprobe", "-v", "quiet", "-of", "json", "-show_entries", entries, path]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def write_clip(path, count=50, *options, codec="h264", inputs=()):
    """`inputs` and `options` are further arguments for ffmpeg, before and after the codec's."""
    raw = ("-f", "rawvideo", "-pix_fmt", "bgr24", "-s", "160x96", "-r", RATE_HZ, "-i", "-")
    encoding = (*ENCODERS.get(codec, ("-c:v", codec)), "-pix_fmt", "yuv420p", "-g", KEY_INTERVAL)
    pixels = np.array([numbered_bgr(number) for number in range(count)]).tobytes()
    ffmpeg(*raw, *inputs, *encoding, *options, path, stdin=pixels)
    return path


def packet_places(path):
    """Where each video packet begins in the file, and its size."""
    packets = ffprobe(path, "packet=pos,size,codec_type")["packets"]
    return [(int(p["pos"]), int(p["size"])) for p in packets if p["codec_type"] == "video"]


def annex_b_packets(folder, codec="h264", count=40, b_frames=0):
    """One for each frame, as a camera's driver publishes them."""
    path = write_clip(folder / f"packets.{codec}", count, "-bf", b_frames, codec=codec)
    content = path.read_bytes()
    return [content[at : at + size] for at, size in packet_places(path)]
