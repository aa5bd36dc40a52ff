"""Files built from MCAP's specification, in the layouts that other writers choose."""

import struct

import lz4.frame
import numpy as np
import pytest
import zstandard
from rosbags.typesys import Stores, get_typestore
from support.bags import INTERVAL_NS, START_NS, camera_message

from uw_perception.errors import InputError
from uw_perception.frames.bags.bag import Bag
from uw_perception.frames.sources import Span, open_source

MAGIC = b"\x89MCAP0\r\n"
FRAMES = np.random.default_rng(0).integers(0, 256, (6, 8, 8, 3), np.uint8)
PACKERS = {
    "": bytes,
    "lz4": lz4.frame.compress,
    # In two frames, and without their sizes, as a streaming compressor writes.
    "zstd": lambda data: b"".join(
        map(zstandard.ZstdCompressor(write_content_size=False).compress, (data[:99], data[99:]))
    ),
}
STORES = {"cdr": get_typestore(Stores.ROS2_HUMBLE), "ros1": get_typestore(Stores.ROS1_NOETIC)}


def text(value):
    return struct.pack("<I", len(value)) + value.encode()


def record(opcode, body):
    return struct.pack("<BQ", opcode, len(body)) + body


def channel(number, topic, type_name, encoding):
    schema = record(3, struct.pack("<H", number) + text(type_name) + text("any") + text(""))
    ids = struct.pack("<HH", number, number)
    return schema + record(4, ids + text(topic) + text(encoding) + bytes(4) + b"a later field")


def message(number, index, data):
    return record(5, struct.pack("<HIQQ", number, 0, START_NS + index * INTERVAL_NS, 0) + data)


def image(index, encoding="cdr"):
    store = STORES[encoding]
    serialize = store.serialize_ros1 if encoding == "ros1" else store.serialize_cdr
    content = camera_message(store, FRAMES[index], START_NS + index * INTERVAL_NS, False)
    return message(1, index, bytes(serialize(content, "sensor_msgs/msg/Image")))


def chunk(content, first_index, compression=""):
    packed = PACKERS[compression](content)
    head = struct.pack("<QQQI", START_NS + first_index * INTERVAL_NS, 2**63, len(content), 0)
    return record(6, head + text(compression) + struct.pack("<Q", len(packed)) + packed + b"later")


def statistics(counts):
    pairs = b"".join(struct.pack("<HQ", *pair) for pair in counts.items())
    return record(11, bytes(42) + struct.pack("<I", len(pairs)) + pairs)


def write(path, data, summary=b"", profile=""):
    start = MAGIC + record(1, text(profile) + text("test")) + data + record(15, bytes(4))
    footer = record(2, struct.pack("<QQI", len(start) if summary else 0, 0, 0))
    path.write_bytes(start + summary + footer + MAGIC)
    return path


def read(path, **options):
    return [frame.decode_bgr() for frame in open_source(str(path), **options).frames()]


@pytest.mark.parametrize("summary", ["none", "channels", "counts", "no counts", "whole"])
@pytest.mark.parametrize("layout", ["plain", "", "lz4", "zstd", "mixed and out of order"])
@pytest.mark.parametrize(
    ("profile", "encoding", "type_name"),
    [
        ("", "cdr", "sensor_msgs/msg/Image"),
        ("ros1", "ros1", "sensor_msgs/Image"),
        ("x-fleet", "cdr", "sensor_msgs::msg::Image"),
    ],
)
def test_every_layout_gives_every_frame(
    tmp_path, caplog, profile, encoding, type_name, layout, summary
):
    channels = channel(1, "/cam", type_name, encoding) + channel(2, "/notes", "Note", "json")
    images = [image(index, encoding) for index in range(6)]
    extras = message(2, 0, b"{}") + record(0x80, b"private")
    if layout == "plain":
        data = channels + extras + b"".join(images)
    elif layout in PACKERS:
        data = chunk(channels + extras + b"".join(images[:3]), 0, layout) + record(12, bytes(8))
        data += chunk(b"", 0, layout) + chunk(b"".join(images[3:]), 3, layout)
    else:
        data = chunk(channels + images[5] + images[2], 2) + images[4] + extras
        data += chunk(images[3] + images[0], 0, "zstd") + images[1]
    summaries = {
        "none": b"",
        "channels": channels,
        "counts": statistics({1: 6, 2: 1}),
        "no counts": channels + statistics({}),
        "whole": channels + statistics({1: 6, 2: 1}),
    }
    path = write(tmp_path / "a.mcap", data, summaries[summary], profile)
    assert open_source(str(path)).count == 6
    assert np.array_equal(read(path), FRAMES)
    assert not caplog.records


def test_a_ruined_chunk_costs_only_its_own_frames(tmp_path, caplog):
    chunks = [chunk(image(i) + image(i + 1), i, "zstd") for i in (0, 2, 4)]
    chunks[1] = chunks[1][:53].ljust(len(chunks[1]), b"\xff")
    camera = channel(1, "/cam", "sensor_msgs/msg/Image", "cdr")
    assert np.array_equal(
        read(write(tmp_path / "a.mcap", camera + b"".join(chunks))), FRAMES[[0, 1, 4, 5]]
    )
    assert "damaged" in caplog.text


def test_a_camera_that_is_not_in_ros_form_is_named(tmp_path):
    data = channel(1, "/cam", "foxglove.RawImage", "protobuf") + message(1, 0, b"\x08")
    with pytest.raises(InputError, match=r"/cam \(foxglove.RawImage as protobuf\)"):
        read(write(tmp_path / "a.mcap", data))


def test_other_topics_come_in_order_and_a_depth_image_is_no_second_camera(tmp_path):
    store = get_typestore(Stores.ROS2_JAZZY)
    depth = camera_message(store, FRAMES[0], START_NS, False)
    depth.encoding = "16UC1"
    altitude = store.types["sensor_msgs/msg/Range"](depth.header, 0, 0.1, 0.0, 9.0, 2.5, 0.01)
    data = channel(1, "/cam", "sensor_msgs/msg/Image", "cdr") + b"".join(map(image, range(6)))
    for number, topic, content in ((2, "/depth", depth), (3, "/altitude", altitude)):
        data += channel(number, topic, content.__msgtype__, "cdr")
        data += message(number, number, bytes(store.serialize_cdr(content, content.__msgtype__)))
    path = write(tmp_path / "a.mcap", data)
    assert np.array_equal(read(path, span=Span(0.2, 0.5)), FRAMES[2:5])
    messages = list(Bag(path).read(["/altitude", "/cam"]))
    assert [each.topic for each in messages] == ["/cam"] * 4 + ["/altitude"] + ["/cam"] * 2
    assert messages[4].message.range == 2.5
