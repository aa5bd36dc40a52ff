import struct
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uw_perception.errors import FrameError
from uw_perception.frames.encodings import LAYOUTS, Decoder

PICTURE_BGR = np.random.default_rng(0).integers(0, 256, (6, 5, 3), np.uint8)
RED_BGR = (20, 40, 200)


def message(encoding, pixels, padding=0, **overrides):
    height, width = pixels.shape[:2]
    rows = np.frombuffer(pixels.tobytes(), np.uint8).reshape(height, -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    fields = {"encoding": encoding, "width": width, "height": height, "step": rows.shape[1]}
    fields |= {"is_bigendian": pixels.dtype.byteorder == ">", "data": rows.tobytes()}
    return SimpleNamespace(**fields | overrides)


def decode(*arguments, **options):
    return Decoder().decode_message(message(*arguments, **options))


def in_order(letters):
    planes = dict(zip("bgr", np.moveaxis(PICTURE_BGR, 2, 0), strict=True))
    return np.dstack([planes.get(c, np.full((6, 5), 255, np.uint8)) for c in letters])


@pytest.mark.parametrize("padding", [0, 1, 4])
@pytest.mark.parametrize("order", ["bgr", "rgb", "bgra", "rgba"])
@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2"])
def test_colour_encodings_give_their_bgr8_twin(order, dtype, padding):
    bits, scale = (8, 1) if dtype == "u1" else (16, 257)
    pixels = (in_order(order).astype(int) * scale).astype(dtype)
    assert np.array_equal(decode(f"{order}{bits}", pixels, padding), PICTURE_BGR)


@pytest.mark.parametrize(
    ("encoding", "given_order", "expected_order"),
    [("8UC3", "bgr", "bgr"), ("8UC4", "bgra", "bgr"), ("8UC1", "g", "ggg"), ("mono8", "g", "ggg")],
)
def test_generic_and_grey_encodings(encoding, given_order, expected_order):
    assert np.array_equal(decode(encoding, in_order(given_order)), in_order(expected_order))


# ITU-R BT.601 gives pure red as Y 81, U 90, V 240.
@pytest.mark.parametrize(
    ("encoding", "group"),
    [
        ("yuv422", (90, 81, 240, 81)),
        ("uyvy", (90, 81, 240, 81)),
        ("yuv422_yuy2", (81, 90, 81, 240)),
        ("yuyv", (81, 90, 81, 240)),
    ],
)
def test_packed_yuv_red(encoding, group):
    pixels = np.tile(np.uint8(group), 8).reshape(4, 4, 2)
    assert np.abs(decode(encoding, pixels, 2) - np.array([0, 0, 255])).max() <= 1


@pytest.mark.parametrize("step", [4, 6])
@pytest.mark.parametrize(("encoding", "chroma"), [("nv12", (90, 240)), ("nv21", (240, 90))])
def test_planar_yuv_red(encoding, chroma, step):
    planes = np.uint8([81] * 16 + [*chroma] * 4).reshape(6, 4)
    image_bgr = decode(encoding, planes, height=4, step=step)
    assert image_bgr.shape == (4, 4, 3)
    assert np.abs(image_bgr - np.array([0, 0, 255])).max() <= 1


@pytest.mark.parametrize("pattern", ["rggb", "bggr", "gbrg", "grbg"])
@pytest.mark.parametrize(("bits", "shift"), [(8, 0), (16, 2), (16, 4), (16, 8)])
def test_bayer_red_stays_red(pattern, bits, shift):
    cell = np.reshape([RED_BGR["bgr".index(c)] << shift for c in pattern], (2, 2))
    mosaic = np.tile(cell, (6, 6)).astype(f"u{bits // 8}")
    assert (decode(f"bayer_{pattern}{bits}", mosaic) == RED_BGR).all()


def test_a_darker_12_bit_frame_keeps_the_scale():
    decoder = Decoder()
    levels = [
        decoder.decode_message(message("mono16", np.full((9, 9), value, np.uint16)))[0, 0, 0]
        for value in (3200, 800, 3200)
    ]
    assert levels == [200, 50, 200]


@pytest.mark.parametrize("height", [4, 48, 480])
@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_a_corrupt_row_changes_nothing(bits, height):
    for row in (0, 1, height - 1):
        pixels = np.full((height, 16), 200 << (bits - 8), np.uint16)
        pixels[row] = 65535
        assert decode("mono16", pixels)[2, 0, 0] == 200


@pytest.mark.parametrize("at", [0, 1, 3, 20])
def test_a_corrupt_frame_changes_no_other(at):
    decoder, values = Decoder(), [3200] * 10 + [800] * 50
    values.insert(at, 65535)
    frames = [message("mono16", np.full((9, 9), value, np.uint16)) for value in values]
    levels = [decoder.decode_message(frame)[0, 0, 0] for frame in frames]
    assert levels[:at] + levels[at + 1 :] == [200] * 10 + [50] * 50


def test_a_hot_pixel_does_not_set_the_bit_depth():
    pixels = np.full((120, 120), 800, np.uint16)
    pixels[0, 0] = 65535
    assert decode("mono16", pixels)[[0, 1], 0, 0].tolist() == [255, 200]


def test_stated_bits_are_used():
    frame = message("mono16", np.full((4, 4), 640, np.uint16))
    assert Decoder(14).decode_message(frame)[0, 0, 0] == 10


@pytest.mark.parametrize(
    ("format_text", "suffix", "stored"),
    [
        *((text, ".jpg", RED_BGR) for text in ("jpeg", "jpg", "", "rgb8; jpeg compressed bgr8")),
        ("png", ".png", RED_BGR),
        ("rgb8; jpeg compressed rgb8", ".jpg", RED_BGR[::-1]),
    ],
)
def test_compressed_red_stays_red(format_text, suffix, stored):
    data = cv2.imencode(suffix, np.full((16, 16, 3), stored, np.uint8))[1].tobytes()
    image_bgr = Decoder().decode_message(SimpleNamespace(format=format_text, data=data))
    assert np.abs(image_bgr - np.array(RED_BGR)).max() <= 2


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"width": 640, "height": 480, "step": 1920, "data": bytes(110_592)}, "110592.*921600"),
        ({"width": 0}, "empty"),
        ({"step": 3}, "step"),
        ({"encoding": "16UC1"}, "depth"),
        ({"encoding": "32FC1"}, "depth"),
        ({"encoding": "h264"}, "'h264' is not one of"),
        ({"encoding": "yuyv"}, "cannot be 5×6"),
        ({"width": 60_000, "height": 60_000}, "limit"),
    ],
)
def test_bad_raw_frames_name_their_cause(overrides, cause):
    frame = SimpleNamespace(**vars(message("bgr8", PICTURE_BGR)) | overrides)
    with pytest.raises(FrameError, match=cause):
        Decoder().decode_message(frame)


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@given(share=st.floats(0, 0.9))
def test_a_cut_off_image_is_refused(suffix, share):
    data = cv2.imencode(suffix, cv2.resize(PICTURE_BGR, (90, 90)))[1].tobytes()
    with pytest.raises(FrameError):
        Decoder().decode_compressed(data[: int(share * len(data))])


def test_compressed_depth_is_refused():
    with pytest.raises(FrameError, match="depth"):
        Decoder().decode_compressed(bytes(40), "16UC1; compressedDepth png")


@pytest.mark.parametrize("side", [20_000, 9_000])
def test_a_huge_picture_is_refused_from_its_header(side):
    png = bytearray(cv2.imencode(".png", PICTURE_BGR)[1].tobytes())
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(FrameError, match="limit"):
        Decoder().decode_compressed(bytes(png))


@pytest.mark.parametrize("encoding", LAYOUTS)
@given(st.integers(0, 6), st.integers(0, 6), st.integers(0, 50), st.integers(0, 400), st.booleans())
def test_any_message_gives_a_picture_or_a_frame_error(encoding, width, height, step, size, big):
    frame = SimpleNamespace(
        encoding=encoding, width=width, height=height, step=step, is_bigendian=big, data=bytes(size)
    )
    try:
        image_bgr = Decoder().decode_message(frame)
    except FrameError:
        return
    assert (image_bgr.shape, image_bgr.dtype) == ((height, width, 3), np.uint8)


@pytest.mark.parametrize("bits", range(8, 17))
def test_every_16_bit_value_is_shifted_exactly(bits):
    values = np.arange(1 << 16, dtype=np.uint16).reshape(256, 256)
    levels = Decoder(bits).decode_message(message("mono16", values))[..., 0]
    assert np.array_equal(levels, np.minimum(values >> (bits - 8), 255))
