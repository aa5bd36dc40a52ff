import logging
import random
import socket
import struct
from contextlib import closing

import pytest
from support.commands import read_lines, start_uw, uw, wait_until
from support.live import PASSWORD, free_port, rtp_sender, rtsp_server, rtsp_url, write_sdp
from support.video import annex_b_packets, ffprobe, is_intact, number_in, numbered_bgr, write_clip

from uw_perception.errors import FrameError, InputError
from uw_perception.frames.locations import redact
from uw_perception.frames.sources import open_source
from uw_perception.frames.video import backlog
from uw_perception.frames.video.live import LiveCamera
from uw_perception.frames.video.rtp import Depacketizer

PLAIN = ("--enhancer", "none", "--detector", "none")


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """The second is twice the size, to tell a new sender's frames from the old one's."""
    folder = tmp_path_factory.mktemp("clips")
    small = write_clip(folder / "small.mp4", 30, "-bf", 0)
    return small, write_clip(folder / "large.mp4", 30, "-bf", 0, "-s", "320x192")


def wait_for_picture(camera, width):
    def arrived():
        try:
            frame = camera.newest(0.5)
            return frame and frame.decode_bgr().shape[1] == width and frame
        except FrameError:
            return None

    return wait_until(arrived, f"a picture {width} wide")


@pytest.mark.parametrize("kind", ["udp", "sdp", "rtsp"])
def test_it_waits_for_its_sender_and_goes_on_with_the_next(tmp_path, caplog, clips, kind):
    caplog.set_level(logging.INFO)
    port = free_port(socket.SOCK_STREAM if kind == "rtsp" else socket.SOCK_DGRAM)
    sdp = write_sdp(tmp_path / "camera.SDP", port)
    location = {"udp": f"udp://127.0.0.1:{port}", "sdp": str(sdp), "rtsp": rtsp_url(port)}[kind]
    send = rtsp_server if kind == "rtsp" else rtp_sender
    with closing(LiveCamera(location)) as camera:
        assert camera.newest(0.2) is None
        with send(clips[0], port):
            first = wait_for_picture(camera, 160)
            assert is_intact(first.decode_bgr())
        with send(clips[1], port):
            assert wait_for_picture(camera, 320).stamp_ns > first.stamp_ns
    assert "waiting for the sender" in caplog.text
    assert PASSWORD not in caplog.text


def test_uw_run_records_rtsp_and_never_shows_the_password(tmp_path, clips, capsys):
    port = free_port(socket.SOCK_STREAM)
    with rtsp_server(clips[0], port):
        assert uw("run", rtsp_url(port, "wr0ng"), "--out", tmp_path / "no", *PLAIN) == 1
        process = start_uw("run", rtsp_url(port), "--out", tmp_path / "out", "--end", 1, *PLAIN)
        try:
            said = process.communicate(timeout=120)[0]
        finally:
            process.kill()
    refusal = capsys.readouterr().err
    assert "Unauthorized" in refusal
    assert "wr0ng" not in refusal
    assert process.returncode == 0, said
    assert PASSWORD not in said
    assert not any(PASSWORD.encode() in path.read_bytes() for path in (tmp_path / "out").iterdir())
    good = [line for line in read_lines(tmp_path / "out") if "error" not in line]
    assert int(ffprobe(tmp_path / "out/enhanced.mp4")["streams"][0]["nb_frames"]) == len(good) > 0


def datagrams(packet, timestamp, sequence):
    """By RFC 6184: each NAL unit whole, or in fragments of 100 bytes."""
    payloads = []
    for unit in (each.rstrip(b"\0") for each in packet.split(b"\0\0\1")[1:]):
        starts = range(1, len(unit), 100)
        ends = {starts[0]: 0x80, starts[-1]: 0x40}
        payloads += [
            bytes([unit[0] & 0xE0 | 28, ends.get(at, 0) | unit[0] & 0x1F]) + unit[at : at + 100]
            for at in starts
        ] if len(starts) > 1 else [unit]  # fmt: skip
    return [
        struct.pack(
            ">BBHII",
            0x80,
            96 | 128 * (i == len(payloads) - 1),
            (sequence + i) % 65536,
            timestamp,
            7,
        )
        + payload
        for i, payload in enumerate(payloads)
    ]


def test_a_lone_key_frame_is_answered_and_a_slow_reader_gets_the_newest(tmp_path):
    port, packets = free_port(), annex_b_packets(tmp_path, count=12)
    with (
        closing(LiveCamera(f"udp://127.0.0.1:{port}")) as camera,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        sender.connect(("127.0.0.1", port))
        for junk in (b"", b"hello, is anyone there?", b"\x80\xc8" + bytes(26)):
            sender.send(junk)
        for number, packet in enumerate(packets):
            for datagram in datagrams(packet, 3600 * number, 65_530 + 200 * number):
                sender.send(datagram)
            if not number:
                assert number_in(camera.newest(30).decode_bgr()) == 0
        wait_until(lambda: camera._newest and camera._newest.name == "000011", "the last frame")
        assert abs(camera.newest(0).decode_bgr() - numbered_bgr(11).astype(int)).mean() < 11
        assert camera.newest(0) is None
    LiveCamera(f"udp://127.0.0.1:{port}").close()


def test_a_frames_datagrams_may_come_shuffled(tmp_path):
    first, *others = datagrams(annex_b_packets(tmp_path, count=1)[0], 5, 65_530)
    frames = []
    for order in (others, random.Random(0).sample(others, len(others))):
        depacketizer = Depacketizer()
        frames.append([frame for each in (first, *order) for frame in depacketizer.feed(each)])
    assert frames[0] == frames[1] != []


def test_a_key_frame_clears_a_late_backlog_only(monkeypatch):
    queue = backlog.Backlog()
    monkeypatch.setattr(backlog, "MAX_WAIT_S", 1000)
    assert [queue.put(item, item.isupper()) for item in "AbC"] == [0, 0, 0]
    monkeypatch.setattr(backlog, "MAX_WAIT_S", -1)
    assert [queue.put(item, item.isupper()) for item in "dEf"] == [0, 4, 0]
    assert [queue.take(), queue.take()] == ["E", "f"]


def test_an_address_that_can_never_work_is_refused(tmp_path):
    (tmp_path / "a.sdp").write_text("hello")
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", 0))
        for location, cause in [
            (f"udp://127.0.0.1:{other.getsockname()[1]}", "No other program"),
            ("udp://127.0.0.1", "no port"),
            (str(tmp_path / "a.sdp"), "not an SDP file"),
            (str(tmp_path / "b.sdp"), "does not exist"),
        ]:
            with pytest.raises(InputError, match=cause):
                LiveCamera(location)
    with pytest.raises(InputError, match=r"pilot:\*\*\*@.* is live"):
        open_source(rtsp_url(1))


def test_a_v4l2_device_that_is_not_there_yet_is_waited_for(caplog):
    caplog.set_level(logging.INFO)
    with closing(LiveCamera("/dev/v4l/by-id/no-such-camera")) as camera:
        wait_until(lambda: "No such file" in caplog.text, "the cause")
        assert camera.newest(0) is None


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://me:p@ss/w:rd@cam:554/a", "rtsp://me:***@cam:554/a"),
        (
            "rtsp://cam:554/user=me&password=x1&channel=1",
            "rtsp://cam:554/user=me&password=***&channel=1",
        ),
        ("udp://0.0.0.0:5600", "udp://0.0.0.0:5600"),
        ("dive:2@noon.mp4", "dive:2@noon.mp4"),
    ],
)
def test_passwords_are_hidden(url, shown):
    assert redact(url) == shown
