from types import SimpleNamespace

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rosbags import rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from support.bags import INTERVAL_NS, START_NS
from support.video import annex_b_packets, ffmpeg, is_intact, number_in, numbered_bgr

from uw_perception.errors import FrameError
from uw_perception.frames.messages import MessageDecoder
from uw_perception.frames.sources import open_source
from uw_perception.frames.video.encoder import H264Encoder


@pytest.fixture(scope="module")
def packets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packets")
    return {codec: annex_b_packets(folder, codec) for codec in ("h264", "hevc")}


def message(number, data, codec):
    stamp = SimpleNamespace(sec=number, nanosec=0)
    return SimpleNamespace(timestamp=stamp, frame_id="camera", data=data, format=codec)


def decode(messages):
    """The stamps of the good frames, which must be intact, and of those that were refused."""
    decoder, good, refused = MessageDecoder(), [], []
    for frame in [f for each in messages for f in decoder.decode(each)] + decoder.flush():
        try:
            image_bgr = frame.decode_bgr()
        except FrameError:
            refused.append(frame.stamp_ns // 10**9)
            continue
        assert is_intact(image_bgr)
        assert number_in(image_bgr) == frame.stamp_ns // 10**9
        good.append(number_in(image_bgr))
    return good, refused


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_it_starts_in_mid_stream_and_recovers_at_the_key_frame_after_a_loss(packets, codec):
    sent = [message(n, data, codec) for n, data in enumerate(packets[codec]) if n >= 4 and n != 23]
    good, refused = decode(sent)
    assert good == [*range(10, 23), *range(30, 40)]
    assert refused == [*range(4, 10), *range(24, 30)]


def test_each_packet_is_answered_at_once_and_headers_may_come_alone(packets):
    decoder, first = MessageDecoder(), packets["h264"][0]
    picture_at = first.index(b"\0\0\1\x65")
    assert decoder.decode(message(0, first[:picture_at], "h264")) == []
    for number, data in enumerate([first[picture_at:], *packets["h264"][1:]]):
        (frame,) = decoder.decode(message(number, data, "h264"))
        assert number_in(frame.decode_bgr()) == number


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_junk_never_outlasts_the_next_key_frame(packets, codec):
    @given(st.integers(0, 9), st.integers(0, 200), st.binary(max_size=40))
    def check(number, at, junk):
        decoder, sent = MessageDecoder(), packets[codec][:20]
        sent[number] = sent[number][:at] + junk
        frames = [f for n, data in enumerate(sent) for f in decoder.decode(message(n, data, codec))]
        last = next(f for f in frames + decoder.flush() if f.stamp_ns == 19 * 10**9)
        assert is_intact(last.decode_bgr())

    check()


@pytest.mark.parametrize(
    ("kind", "codec", "text"),
    [
        ("CompressedImage", "h264", "H264"),
        ("CompressedVideo", "hevc", "h265"),
        ("FFMPEGPacket", "h264", "libx264"),
        ("FFMPEGPacket", "hevc", "hevc;yuv420p;bgr8;bgr8"),
    ],
)
def test_a_bag_of_video_with_b_frames(tmp_path, kind, codec, text):
    store = get_typestore(Stores.ROS2_HUMBLE)
    video = "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
    packet = "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\n"
    packet += "uint8 flags\nbool is_bigendian\nuint8[] data"
    store.register(get_types_from_msg(video, "foxglove_msgs/msg/CompressedVideo"))
    store.register(get_types_from_msg(packet, "ffmpeg_image_transport_msgs/msg/FFMPEGPacket"))
    name = next(name for name in store.types if name.endswith(kind))
    with rosbag2.Writer(tmp_path / "b", version=8) as writer:
        topic = writer.add_connection("/cam", name, typestore=store)
        for number, data in enumerate(annex_b_packets(tmp_path, codec, 20, b_frames=2)):
            time_ns, data = START_NS + number * INTERVAL_NS, np.frombuffer(data, np.uint8)
            stamp = store.types["builtin_interfaces/msg/Time"](*divmod(time_ns, 10**9))
            header = store.types["std_msgs/msg/Header"](stamp, "down")
            fields = {
                "CompressedImage": (header, text, data),
                "CompressedVideo": (stamp, "down", data, text),
                "FFMPEGPacket": (header, 160, 96, text, number, 0, False, data),
            }
            writer.write(
                topic, time_ns, store.serialize_cdr(store.types[name](*fields[kind]), name)
            )
    frames = list(open_source(str(tmp_path / "b")).frames())
    assert [number_in(frame.decode_bgr()) for frame in frames] == list(range(20))
    assert {frame.frame_id for frame in frames} == {"down"}
    assert np.diff([frame.time_ns for frame in frames]).tolist() == [INTERVAL_NS] * 19


def test_the_encoder_gives_ffmpeg_a_stream_that_it_can_join_at_a_key_frame():
    encoder = H264Encoder(200_000, 10)
    sent = [encoder.encode(numbered_bgr(n), key_frame=n == 13) for n in range(40)]
    assert 8 * sum(map(len, sent)) / 4 < 220_000
    for first in (0, 10, 13):
        raw = ffmpeg(
            "-f",
            "h264",
            "-i",
            "-",
            "-f",
            "rawvideo",
            "-pix_fmt",
            "bgr24",
            "-",
            stdin=b"".join(sent[first:]),
        )
        shown = np.frombuffer(raw, np.uint8).reshape(-1, 96, 160, 3)
        assert list(map(number_in, shown)) == list(range(first, 40))
    odd = av.Packet(encoder.encode(numbered_bgr(1)[:95, :151]))
    assert av.CodecContext.create("h264", "r").decode(odd)[0].width == 152
