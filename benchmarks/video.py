"""Whole commands on a 1080p H.264 clip, beside `yolo track`; and memory over a long video."""

import argparse
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from commands import PROGRAM
from yolo_peers import INPUT_HW, child_environment, openvino_folder

from uw_perception.common.hardware import describe_cpu

FFMPEG = ["ffmpeg", "-v", "error", "-nostdin", "-y"]
CLIP_S = 40
DECODE = "import av, sys\nv = av.open(sys.argv[1])\nv.streams.video[0].thread_type = 'AUTO'\n"
DECODE += "for frame in v.decode(video=0): pass"


def make_clip(footage: Path, clip: Path) -> None:
    """As a vehicle's camera encodes: High profile, no B-frames, a key frame each second."""
    encoding = ["-vf", "scale=1920:1080,fps=30", "-c:v", "libx264", "-preset", "veryfast"]
    encoding += ["-bf", "0", "-g", "30", "-b:v", "10M", "-maxrate", "10M", "-bufsize", "10M"]
    subprocess.run([*FFMPEG, "-i", footage, "-t", str(CLIP_S), *encoding, clip], check=True)


def repeat(clip: Path, longer: Path, seconds: float) -> None:
    looped = ["-stream_loop", "-1", "-i", clip, "-t", str(seconds), "-c", "copy"]
    subprocess.run([*FFMPEG, *looped, longer], check=True)


def timed(command: list[object], **options: object) -> tuple[float, str]:
    started_s = time.monotonic()
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    if done.returncode:
        sys.exit(done.stderr)
    return time.monotonic() - started_s, done.stdout


def ours(clip: Path, out: Path, *options: str) -> tuple[float, float]:
    """Seconds, and the peak memory in MB."""
    wall_s, said = timed([sys.executable, "-c", PROGRAM, "run", clip, "--out", out, *options])
    return wall_s, int(said.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def yolo_track(clip: Path, out: Path, peers: Path, save: bool) -> float:
    command = [
        sys.executable,
        "-c",
        "from ultralytics.cfg import entrypoint; entrypoint()",
        "track",
    ]
    command += [
        f"model={openvino_folder(peers)}",
        f"source={clip}",
        "imgsz={},{}".format(*INPUT_HW),
    ]
    command += ["tracker=bytetrack.yaml", f"save={save}", "save_txt=True", f"project={out}"]
    # Untrained, it would find a hundred objects in each frame, and pay for tracking them.
    return timed([*command, "max_det=5", "verbose=False"], cwd=peers, env=child_environment())[0]


def compare(clip: Path, out: Path, peers: Path, save: str, rounds: int) -> None:
    """The two take turns, so that a slow spell of the machine falls on both."""
    ours_s, peer_s = [], []
    for _ in range(rounds):
        peer_s.append(yolo_track(clip, out, peers, save == "video"))
        shutil.rmtree(out, ignore_errors=True)
        wall_s, peak_mb = ours(clip, out, "--save", save)
        ours_s.append(wall_s)
        growth = sum(path.stat().st_size for path in out.glob("*.mp4")) / clip.stat().st_size
        shutil.rmtree(out)
    we_s, they_s = statistics.median(ours_s), statistics.median(peer_s)
    size = f"; the video is {growth:.2f}× the clip's size" if growth else ""
    size += f"; {peak_mb:.0f} MB at most"
    print(f"--save {save}: {we_s:.1f} s, yolo track {they_s:.1f} s: {they_s / we_s:.2f}×{size}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("footage", type=Path, help="a video, which is scaled and repeated to make the clip")
    add("--peers", type=Path, default=Path(".rig/peers"), help="where YOLO and the clip go")
    add("--seconds", type=float, default=CLIP_S, help="the clip's length")
    add("--rounds", type=int, default=3)
    add("--save", nargs="*", choices=("none", "video"), default=("none", "video"))
    add("--minutes", type=float, nargs="*", default=(), help="only the memory, at these lengths")
    a, for_uw_run = parser.parse_known_args()
    print(f"CPU figures, on {describe_cpu()}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        out, peers = Path(folder, "out"), a.peers.resolve()
        for minutes in a.minutes:
            repeat(a.footage, longer := Path(folder, "longer.mp4"), 60 * minutes)
            print(
                f"{minutes:g} minutes: {ours(longer, out, *for_uw_run)[1]:.0f} MB at most",
                flush=True,
            )
            shutil.rmtree(out)
        if a.minutes:
            return
        openvino_folder(peers)
        if not (encoded := peers / f"{a.footage.stem}_1080p.mp4").exists():
            make_clip(a.footage, encoded)
        repeat(encoded, clip := Path(folder, "clip.mp4"), a.seconds)
        print(f"decoding alone: {timed([sys.executable, '-c', DECODE, clip])[0]:.1f} s")
        for save in a.save:
            compare(clip, out, peers, save, a.rounds)


if __name__ == "__main__":
    main()
