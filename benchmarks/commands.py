"""Wall time and peak memory of the `uw` commands, on a usual input and on a far longer one."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path

import cv2
from heap import keep_frames_in_heap

from uw_perception import Pipeline
from uw_perception.common.arrays import Pixels
from uw_perception.common.hardware import describe_cpu
from uw_perception.frames.bags.writer import BagWriter
from uw_perception.frames.encodings import encode
from uw_perception.frames.frame import Frame
from uw_perception.frames.sources import open_source
from uw_perception.frames.video.writer import VideoWriter

RATE_HZ, FLOOR_FRAMES = 15, 100
# `uw`, ending with its own peak memory: what a parent is told includes the parent's.
PROGRAM = """import atexit, uw_perception.cli.main as cli
atexit.register(lambda: print(open("/proc/self/status").read()))
cli.main()"""


class Inputs:
    def __init__(self, folder: Path, source: str) -> None:
        self.folder = folder
        self._footage = [f.decode_bgr() for f in islice(open_source(source).frames(), 50)]

    def _frames(self, size_wh: tuple[int, int], count: int) -> Iterator[Pixels]:
        return islice(cycle(cv2.resize(each, size_wh) for each in self._footage), count)

    def dataset(self, size_wh: tuple[int, int], count: int) -> Path:
        """JPEGs, with one made-up box each."""
        root = self.folder / "input"
        for part in ("images", "labels"):
            (root / part).mkdir(parents=True)
        for index, frame_bgr in enumerate(self._frames(size_wh, count)):
            (root / "images" / f"{index}.jpg").write_bytes(encode(frame_bgr, ".jpg").data)
            (root / "labels" / f"{index}.txt").write_text("0 0.5 0.5 0.2 0.2\n")
        (root / "data.yaml").write_text("train: images\nval: images\nnames: [echinus]\n")
        return root

    def bag(self, size_wh: tuple[int, int], count: int, compressed: bool = True) -> Path:
        with closing(BagWriter(self.folder / "input", compressed)) as bag:
            for index, frame_bgr in enumerate(self._frames(size_wh, count)):
                frame = Frame("", frame_bgr.copy, 10**18 + index * 10**9 // RATE_HZ)
                bag.write(frame, {"raw": frame_bgr}, None)
        return self.folder / "input"

    def video(self, size_wh: tuple[int, int], count: int) -> Path:
        with closing(VideoWriter(self.folder / "input.mp4", RATE_HZ)) as video:
            for frame_bgr in self._frames(size_wh, count):
                video.write(frame_bgr, None)
        return self.folder / "input.mp4"


def cases(inputs: Inputs, wanted: re.Pattern[str]) -> Iterator[tuple[str, list[object]]]:
    """Each input is made only when its case is due."""
    small, usual, large = (320, 240), (1280, 720), (3840, 2160)
    tune = ["train", "detector", "--init", "default", "--enhancer", "default", "--steps", 1]
    adapt = ["adapt", "sim", "--steps", 1, "--data"]
    recipes = [
        ("run, images", ["run"], inputs.dataset, [(small, 1), (large, 1), (large, 30)]),
        ("run, images", ["run"], inputs.dataset, [(small, 1000), (small, 10_000)]),
        ("run, JPEG bag", ["run"], inputs.bag, [(usual, 300), (usual, 3000)]),
        ("run, raw bag", ["run"], lambda *a: inputs.bag(*a, False), [(usual, 60), (usual, 600)]),
        ("run, video", ["run"], inputs.video, [(usual, 300), (usual, 3000)]),
        ("eval, JPEG bag", ["eval"], inputs.bag, [(usual, 300), (usual, 3000)]),
        ("eval, dataset", ["eval"], inputs.dataset, [(small, 300), (small, 3000)]),
        ("synthesize", ["synthesize"], inputs.dataset, [(small, 300), (small, 3000)]),
        ("train, one step", [*tune, "--data"], inputs.dataset, [(small, 1000), (small, 10_000)]),
        ("adapt, one step", adapt, inputs.dataset, [(small, 300), (small, 3000)]),
    ]
    for name, command, make, sizes in recipes:
        for size_wh, count in sizes:
            if wanted.search(title := "{}, {} of {}×{}".format(name, count, *size_wh)):
                arguments = [*command, make(size_wh, count), "--out", inputs.folder / "out"]
                yield title, arguments
    export = ["export", Pipeline(None).detector.folder, "--out", inputs.folder / "out"]
    for command in (["--help"], ["doctor"], ["bench"], export):
        if wanted.search(command[0]):
            yield command[0], command


def floor_s(command: str, location: Path, folder: Path) -> float:
    """Decoding, inference, encoding and writing, one after the other, with no start-up."""
    source = open_source(str(location))
    enhancers = {"run": ["default"], "eval": [None, "default"], "synthesize": []}[command]
    pipelines = [Pipeline(enhancer, backend="cpu") for enhancer in enhancers]
    for pipeline in pipelines:
        pipeline.warm_up()
    with (
        closing(VideoWriter(folder / "floor.mp4", RATE_HZ)) as video,
        (folder / "floor").open("wb") as file,
    ):
        started_s = time.perf_counter()
        for frame in islice(source.frames(), FLOOR_FRAMES):
            image_bgr = frame.decode_bgr()
            for pipeline in pipelines:
                image_bgr = pipeline.process(image_bgr).enhanced_bgr
            if command == "eval":
                continue
            if source.kind == "video":
                video.write(image_bgr, None)
            elif source.kind == "bag" or command == "synthesize":
                file.write(encode(image_bgr, ".jpg").data)
            else:
                file.write(encode(image_bgr, ".png").data)
        return (time.perf_counter() - started_s) * max(source.count / FLOOR_FRAMES, 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", default="sim", help="footage to take frames from")
    parser.add_argument("--only", type=re.compile, default="", help="a pattern for cases' names")
    a = parser.parse_args()
    keep_frames_in_heap()
    print(f"CPU figures, on {describe_cpu()}")
    # As a user's shell has it.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("MALLOC_")}
    with tempfile.TemporaryDirectory() as folder:
        for name, command in cases(Inputs(Path(folder), a.source), a.only):
            os.sync()
            started_s = time.monotonic()
            done = subprocess.run(
                [sys.executable, "-c", PROGRAM, *map(str, command)],
                env=environment, capture_output=True, text=True, check=False,
            )  # fmt: skip
            wall_s = time.monotonic() - started_s
            if done.returncode and name != "doctor":
                sys.exit(done.stderr)
            peak_mb = int(done.stdout.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
            floor = ""
            if command[0] in ("run", "eval", "synthesize"):
                floor = f"floor {floor_s(command[0], command[1], Path(folder)):.2f} s"
            print(f"{name:<42}{wall_s:7.2f} s{peak_mb:7.0f} MB  {floor}", flush=True)
            for path in Path(folder).iterdir():
                shutil.rmtree(path) if path.is_dir() else path.unlink()


if __name__ == "__main__":
    main()
