"""`uw eval` on a 720p JPEG bag and on one ten times as long, and SSIM beside scikit-image's."""

import argparse
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import closing
from itertools import islice
from pathlib import Path

import cv2
from skimage.metrics import structural_similarity

from uw_perception.arrays import Pixels
from uw_perception.evaluation.metrics import ssim
from uw_perception.frames.bags.writer import BagWriter
from uw_perception.frames.frame import Frame
from uw_perception.frames.sources import open_source
from uw_perception.hardware import describe_cpu

RATE_HZ = 15
# `uw`, ending with its own peak memory: what a parent is told includes the parent's.
PROGRAM = """import atexit, uw_perception.cli.main as cli
atexit.register(lambda: print(open("/proc/self/status").read()))
cli.main()"""


def time_ssim(footage: list[Pixels]) -> None:
    a, b = (cv2.resize(footage[i], (1920, 1080)) for i in (0, -1))
    options = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False}
    jobs = (lambda: ssim(a, b), lambda: structural_similarity(a, b, **options))
    ours_ms, peer_ms = (1000 * min(timeit.repeat(job, number=1, repeat=5)) for job in jobs)
    print(f"SSIM at 1080p: {ours_ms:.0f} ms, scikit-image {peer_ms:.0f} ms; they differ by "
          f"{abs(jobs[0]() - jobs[1]()):.0e}")  # fmt: skip


def time_bag(footage: list[Pixels], seconds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        with closing(BagWriter(Path(folder, "bag"), compressed=True)) as bag:
            for index in range(seconds * RATE_HZ):
                image_bgr = footage[index % len(footage)]
                frame = Frame("", image_bgr.copy, 10**18 + index * 10**9 // RATE_HZ)
                bag.write(frame, {"raw": image_bgr}, None)
        started_s = time.monotonic()
        status = subprocess.check_output(
            [sys.executable, "-c", PROGRAM, "eval", f"{folder}/bag", "--out", folder], text=True
        )
        wall_s = time.monotonic() - started_s
    peak_mb = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    print(f"{seconds} s bag: {wall_s:.1f} s, {seconds / wall_s:.2f}× real time, {peak_mb:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", default="sim", help="footage to take frames from")
    parser.add_argument("--seconds", type=int, default=30, help="of the shorter bag")
    a = parser.parse_args()
    frames = islice(open_source(a.source).frames(), 100)
    footage = [cv2.resize(frame.decode_bgr(), (1280, 720)) for frame in frames]
    print(f"CPU figures, on {describe_cpu()}")
    time_ssim(footage)
    for seconds in (a.seconds, 10 * a.seconds):
        time_bag(footage, seconds)


if __name__ == "__main__":
    main()
