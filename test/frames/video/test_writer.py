import resource
import subprocess
import sys
from contextlib import closing

import cv2
import numpy as np
import pytest
from support.commands import ROOT, uw
from support.video import ffmpeg, ffprobe, number_in, numbered_bgr, write_clip

from uw_perception.frames.video.writer import VideoWriter

PLAIN = ("--enhancer", "none", "--detector", "none")
TAGS = (
    "-metadata",
    "creation_time=2026-05-04T03:02:01Z",
    "-metadata",
    "location=+60.3913+005.3221/",
)


def shown_by_ffmpeg(path):
    command = [
        "ffmpeg",
        "-v",
        "quiet",
        "-i",
        path,
        "-vsync",
        "0",
        "-pix_fmt",
        "bgr24",
        "-f",
        "rawvideo",
        "-",
    ]
    raw = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout
    return np.frombuffer(raw, np.uint8).reshape(-1, 96, 160, 3)


def times_s(path):
    packets = ffprobe(path, "packet=pts_time,codec_type")["packets"]
    return [float(p["pts_time"]) for p in packets if p["codec_type"] == "video"]


def beep_s(path):
    """When the sound first gets loud, on the video's clock."""
    placed = ("-af", "aresample=8000:async=1:first_pts=0", "-ac", 1, "-f", "s16le")
    samples = np.frombuffer(ffmpeg("-copyts", "-i", path, *placed, "-"), "<i2")
    return np.argmax(np.abs(samples) > 4000) / 8000 - min(times_s(path))


@pytest.mark.parametrize(
    ("name", "sound", "late_s", "start_s"),
    [
        ("a.mp4", "aac", 0, 0),
        ("a.mp4", "aac", 0, 1),
        ("a.mov", "pcm_s16le", 0.7, 0),
        ("a.ts", "aac", 0, 0.4),
    ],
)
def test_the_sound_stays_in_step_and_the_tags_are_kept(tmp_path, name, sound, late_s, start_s):
    beep = f"aevalsrc=sin(3000*t)*gt(t\\,{1.5 - late_s}):d=3:s=48000"
    inputs = ("-itsoffset", late_s, "-f", "lavfi", "-i", beep)
    clip = write_clip(tmp_path / name, 50, "-c:a", sound, *TAGS, "-aspect", "2", inputs=inputs)
    assert uw("run", clip, "--out", tmp_path / "out", "--start", start_s, *PLAIN) == 0
    result = tmp_path / "out/enhanced.mp4"
    assert beep_s(result) == pytest.approx(1.5 - start_s, abs=0.03)
    found = ffprobe(result)
    video, audio = found["streams"]
    assert (video["codec_name"], video["pix_fmt"], audio["codec_name"]) == (
        "h264",
        "yuv420p",
        "aac",
    )
    assert video["display_aspect_ratio"] == "2:1"
    assert float(found["format"]["duration"]) == pytest.approx(2 - start_s, abs=0.07)
    if name != "a.ts":
        tags = found["format"]["tags"]
        assert tags["creation_time"].startswith(f"2026-05-04T03:02:0{1 + start_s}")
        assert tags["location"] == "+60.3913+005.3221/"


def test_each_frame_keeps_its_time_and_a_clock_that_jumps_costs_none(tmp_path):
    given_s = [50, 50.03, 50.5, 58, 58, 58.04, 3, 3.2, 1e9, 1e9 + 0.3]
    with closing(VideoWriter(tmp_path / "a.mp4")) as video:
        for number, time_s in enumerate(given_s):
            video.write(numbered_bgr(number), round(time_s * 1e9))
    expected_s = [0, 0.03, 0.5, 8, 8, 8.04, 8.14, 8.34, 8.44, 8.74]
    assert times_s(tmp_path / "a.mp4") == pytest.approx(expected_s, abs=0.001)
    assert list(map(number_in, shown_by_ffmpeg(tmp_path / "a.mp4"))) == list(range(10))


def test_chromium_plays_it_in_its_colours_whole_or_after_a_power_cut(tmp_path, browser):
    with closing(VideoWriter(tmp_path / "whole.mp4", 25)) as video:
        for number in range(60):
            video.write(np.full((721, 1281, 3), (208, 176, 32), np.uint8), number * 40_000_000)
        (tmp_path / "cut.mp4").write_bytes((tmp_path / "whole.mp4").read_bytes())
    page = browser.new_page()
    for name, least_s in (("whole.mp4", 2.39), ("cut.mp4", 1)):
        page.goto((tmp_path / name).as_uri())
        page.evaluate(
            "v = document.querySelector('video');"
            "Object.assign(v, {controls: false, playbackRate: 4, muted: true}).play()"
        )
        page.wait_for_function("v.ended || v.error")
        assert page.evaluate("v.error?.message ?? v.currentTime") >= least_s
        shown_bgr = cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_COLOR)
        assert shown_bgr[300, 600].tolist() == pytest.approx([208, 176, 32], abs=14)


def test_noisy_footage_grows_at_most_twofold(tmp_path):
    noise = ("-vf", "noise=alls=40:allf=t", "-b:v", "400k")
    clip = write_clip(tmp_path / "a.mp4", 150, *noise)
    assert uw("run", clip, "--out", tmp_path / "out", *PLAIN) == 0
    assert 1 < (tmp_path / "out/enhanced.mp4").stat().st_size / clip.stat().st_size < 2


@pytest.mark.parametrize("missing", ["half", "the index"])
def test_a_size_cap_is_a_fault_that_leaves_a_playable_video(tmp_path, missing):
    clip = write_clip(tmp_path / "a.mp4", 100)
    assert uw("run", clip, "--out", tmp_path / "whole", *PLAIN) == 0
    size = (tmp_path / "whole/enhanced.mp4").stat().st_size
    cap = size // 2 if missing == "half" else size - 200
    done = subprocess.run(
        [sys.executable, "-Bm", "uw_perception", "run", clip, "--out", tmp_path / "out", *PLAIN],
        cwd=ROOT, capture_output=True, text=True, check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (cap, cap)),
    )  # fmt: skip
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    assert "enhanced.mp4 cannot be written: File too large" in done.stderr
    numbers = list(map(number_in, shown_by_ffmpeg(tmp_path / "out/enhanced.mp4")))
    least = 30 if missing == "half" else 100
    assert numbers[:least] == list(range(least))
