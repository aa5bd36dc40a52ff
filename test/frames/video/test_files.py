import numpy as np
import pytest
from support.video import ffmpeg, is_intact, number_in, packet_places, write_clip

from uw_perception.errors import FrameError
from uw_perception.frames.sources import Span, open_source, video

STEP_NS = 40_000_000


def read(path, **options):
    """Each frame, and its picture or None."""
    found = []
    for frame in open_source(str(path), **options).frames():
        try:
            found.append((frame, frame.decode_bgr()))
        except FrameError:
            found.append((frame, None))
    return found


def intact_numbers(found):
    return [number_in(each) for _, each in found if each is not None and is_intact(each)]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "h264", ()),
        ("plongée 50%d:1.MOV", "hevc", ("-f", "mov")),
        ("a.ts", "h264", ()),
        ("a.avi", "h264", ()),
        ("a.avi", "mpeg4", ("-bf", 2, "-q:v", 2)),
        ("a.h264", "h264", ()),
        ("a.mpg", "mpeg2video", ("-bf", 2, "-q:v", 2)),
        ("no_duration.mkv", "h264", ("-live", 1)),
        ("ten_bits.mkv", "h264", ("-pix_fmt", "yuv422p10le")),
        ("latin_tag.mkv", "h264", ("-metadata", "title=plong\udce9e")),
    ],
)
def test_every_frame_comes_with_its_number_and_time(tmp_path, caplog, name, codec, options):
    clip = write_clip(tmp_path / name, 50, *options, codec=codec)
    found = read(clip)
    assert intact_numbers(found) == list(range(50))
    assert [frame.stamp_ns for frame, _ in found] == [i * STEP_NS for i in range(50)]
    assert open_source(str(clip)).count == 50
    part = read(clip, span=Span(1.0, 1.6))
    assert intact_numbers(part) == list(range(25, 40))
    assert [(f.name, f.stamp_ns) for f, _ in part] == [
        (f.name, f.stamp_ns) for f, _ in found[25:40]
    ]
    assert not caplog.records


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "h264"), ("a.mp4", "hevc"), ("a.mkv", "mjpeg")]
)
def test_a_damaged_stretch_costs_only_its_frames(tmp_path, monkeypatch, name, codec, threads):
    monkeypatch.setattr(video.cv2, "getNumberOfCPUs", lambda: threads)
    clip = write_clip(tmp_path / name, 50, "-q:v", 2, "-strict", -1, codec=codec)
    content = bytearray(clip.read_bytes())
    for at, size in packet_places(clip)[12:15]:
        at += 4 * (codec == "mjpeg")  # past Matroska's block header
        content[at : at + size] = bytes(size)
    clip.write_bytes(content)
    found = read(clip)
    assert [frame.stamp_ns for frame, _ in found] == [i * STEP_NS for i in range(50)]
    assert 3 <= sum(each is None for _, each in found) <= (3 if codec != "hevc" else 9)
    assert intact_numbers(found[:11] + found[20:]) == [*range(11), *range(20, 50)]


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_a_hole_in_the_container_is_passed_and_reported(tmp_path, caplog, name):
    clip = write_clip(tmp_path / name, 100, "-cluster_time_limit", 300)
    content, places = bytearray(clip.read_bytes()), packet_places(clip)
    content[places[22][0] : places[38][0]] = bytes(places[38][0] - places[22][0])
    clip.write_bytes(content)
    found = read(clip)
    assert {*range(20), *range(50, 100)} <= set(intact_numbers(found))
    assert found[-1][0].stamp_ns == 99 * STEP_NS
    assert "has no frames from 0." in caplog.text


def test_a_file_cut_short_gives_every_whole_frame(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(video.cv2, "getNumberOfCPUs", lambda: 8)
    clip = write_clip(tmp_path / "a.mp4", 100, "-movflags", "faststart")
    clip.write_bytes(clip.read_bytes()[: packet_places(clip)[30][0] + 100])
    assert intact_numbers(read(clip)) == list(range(30))
    assert "may be cut short" in caplog.text


def test_uneven_times_and_a_long_run_of_sound(tmp_path):
    sound = ("-f", "lavfi", "-i", "sine=duration=12:sample_rate=8000:samples_per_frame=16")
    uneven = (
        "-vf",
        "settb=1/1000,setpts=N*N*7+11000*gt(N\\,4)",
        "-vsync",
        0,
        "-enc_time_base:v",
        0.001,
    )
    clip = write_clip(tmp_path / "a.mkv", 10, *uneven, "-c:a", "pcm_s16le", inputs=sound)
    stamps_ms = [frame.stamp_ns / 1e6 for frame, _ in read(clip)]
    assert stamps_ms == [n * n * 7 + 11_000 * (n > 4) for n in range(10)]


def test_a_video_that_begins_long_after_its_sound(tmp_path, caplog):
    late = ("-vf", "setpts=PTS+20/TB", "-vsync", 0, "-max_interleave_delta", 0, "-c:a", "mp2")
    clip = write_clip(tmp_path / "a.ts", 25, *late, inputs=("-f", "lavfi", "-i", "sine=d=21"))
    assert [frame.stamp_ns for frame, _ in read(clip)] == [i * STEP_NS for i in range(25)]
    assert open_source(str(clip)).rate_hz == 25
    assert not caplog.records


def test_joined_recordings_go_on_in_time(tmp_path):
    clip = write_clip(tmp_path / "a.ts", 30)
    clip.write_bytes(clip.read_bytes() * 2)
    assert [frame.stamp_ns for frame, _ in read(clip)] == [i * STEP_NS for i in range(60)]


def test_frames_that_a_trim_hides_are_not_lost(tmp_path):
    ffmpeg("-ss", 0.6, "-i", write_clip(tmp_path / "a.mp4"), "-c", "copy", tmp_path / "trimmed.mp4")
    found = read(tmp_path / "trimmed.mp4")
    assert (intact_numbers(found), len(found)) == (list(range(15, 50)), 35)
    assert read(tmp_path / "trimmed.mp4", span=Span(1.0))[0][0].name == "000025"


def test_a_turned_camera_is_shown_as_ffmpeg_shows_it(tmp_path):
    turned = write_clip(tmp_path / "a.mp4", 1)
    content = bytearray(turned.read_bytes())
    at = content.rindex(b"tkhd") + 44
    content[at : at + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    turned.write_bytes(content)
    shown = np.frombuffer(
        ffmpeg("-i", turned, "-f", "rawvideo", "-pix_fmt", "bgr24", "-"), np.uint8
    )
    assert np.abs(read(turned)[0][1] - shown.reshape(160, 96, 3).astype(int)).mean() < 3


@pytest.mark.parametrize("matrix", ["bt709", "bt470bg"])
@pytest.mark.parametrize("levels", ["tv", "pc"])
def test_colours_follow_the_videos_matrix_and_range(tmp_path, matrix, levels):
    ffmpeg(
        "-f", "lavfi", "-i", "color=0x20B0D0:64x48:d=0.1,format=rgb24",
        "-vf", f"scale=out_color_matrix={matrix}:out_range={levels}", "-pix_fmt", "yuv420p",
        "-colorspace", matrix, "-color_range", levels, "-crf", 1, tmp_path / "a.mp4",
    )  # fmt: skip
    assert read(tmp_path / "a.mp4")[0][1][9, 9].tolist() == pytest.approx([0xD0, 0xB0, 0x20], abs=4)
