"""Each encoding, enhancer and size of crowd, on small and large frames, beside its floor."""

import argparse
import timeit
from collections.abc import Callable
from functools import partial
from itertools import count
from types import SimpleNamespace

import cv2
import numpy as np
from heap import keep_frames_in_heap
from skimage.metrics import structural_similarity

from uw_perception import Pipeline
from uw_perception.common.arrays import Pixels
from uw_perception.common.hardware import describe_cpu
from uw_perception.detect.detections import select_detections
from uw_perception.detect.drawing import draw_detections
from uw_perception.detect.letterbox import Letterbox
from uw_perception.evaluation.metrics import ssim
from uw_perception.frames.encodings import LAYOUTS, Decoder, encode
from uw_perception.frames.sources import open_source
from uw_perception.runtime.enhancers import enhancer_names
from uw_perception.stream import Stream

SIZES_WH = ((320, 240), (1920, 1080), (3840, 2160))
CROWDS = (0, 30, 300)
SECONDS_PER_JOB, REPEAT_RANGE = 0.2, (3, 200)


def median_ms(job: Callable[[], object]) -> float:
    job()
    repeats = int(np.clip(SECONDS_PER_JOB / timeit.timeit(job, number=1), *REPEAT_RANGE))
    return 1000 * float(np.median(timeit.repeat(job, number=1, repeat=repeats)))


def print_row(name: str, cells: list[str]) -> None:
    print(f"{name:<22}" + "".join(f"{cell:>20}" for cell in cells), flush=True)


def decoding(encoding: str, frame_bgr: Pixels) -> str:
    """The floor is OpenCV's own decoder or conversion, or else a copy."""
    if encoding.startswith("."):
        message = SimpleNamespace(format=encoding[1:], data=encode(frame_bgr, encoding))
        floor: Callable[[], object] = partial(cv2.imdecode, message.data, cv2.IMREAD_COLOR)
    else:
        (height, width), (channels, size, to_bgr) = frame_bgr.shape[:2], LAYOUTS[encoding]
        rows = height * 3 // 2 if encoding.startswith("nv") else height
        levels = np.resize(frame_bgr, (rows, width, channels))
        # As from a 12-bit sensor.
        values = levels.astype(np.uint16) << 4 if size == 2 else levels
        message = SimpleNamespace(
            encoding=encoding, width=width, height=height, step=width * channels * size,
            is_bigendian=0, data=values.tobytes(),
        )  # fmt: skip

        def floor() -> object:
            narrow = cv2.convertScaleAbs(values, alpha=1 / 16) if size == 2 else values
            return narrow.copy() if to_bgr is None else cv2.cvtColor(narrow, to_bgr)

    ours_ms = median_ms(partial(Decoder().decode_message, message))
    return f"{ours_ms:.2f} ({ours_ms / median_ms(floor):.1f}×)"


def time_crowd(frame_bgr: Pixels, crowd: int) -> list[float]:
    """Each object has six candidates, as a real one does."""
    letterbox, rng = Letterbox.fit(frame_bgr.shape[1::-1], (640, 384)), np.random.default_rng(0)
    corners = np.column_stack(np.divmod(np.arange(crowd), 15)).repeat(6, 0) * (30, 22)
    rows = np.hstack([corners, corners + 16]) + rng.normal(0, 0.5, (6 * crowd, 4))
    rows = np.column_stack([rows, rng.uniform(0.3, 0.9, len(rows)), np.zeros(len(rows))])
    rows = rows[np.argsort(-rows[:, 4])].astype(np.float32)
    select = partial(select_detections, rows, letterbox, ["echinus"], [0.3], 0.55, 300)
    found, stream, frames = select(), Stream(), count()
    jobs = (
        select,
        lambda: stream.track(found, frame_bgr, next(frames) / 30),
        partial(draw_detections, frame_bgr, found, ["echinus"]),
    )
    return list(map(median_ms, jobs))


def time_ssim(frame_bgr: Pixels) -> None:
    pair = (frame_bgr, cv2.flip(frame_bgr, 1))
    options = {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False}
    jobs = (partial(ssim, *pair), partial(structural_similarity, *pair, **options))
    print("\nSSIM at 1080p: {:.0f} ms; scikit-image {:.0f} ms".format(*map(median_ms, jobs)))


def main() -> None:
    parts = ["encodings", "enhancers", "crowds", "ssim"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", default="sim", help="footage to take a frame from")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    a = parser.parse_args()
    keep_frames_in_heap()
    first_bgr = next(open_source(a.source).frames()).decode_bgr()
    frames_bgr = [cv2.resize(first_bgr, size_wh) for size_wh in SIZES_WH]
    sizes = ["{}×{}".format(*size_wh) for size_wh in SIZES_WH]
    print(f"CPU figures, median ms, on {describe_cpu()}")
    if "encodings" in a.only:
        print_row("Decoding (× floor)", sizes)
        for encoding in (*LAYOUTS, ".jpg", ".png"):
            print_row(encoding, [decoding(encoding, frame_bgr) for frame_bgr in frames_bgr])
    if "enhancers" in a.only:
        print_row("Enhancing", sizes)
        print_row("a copy", [f"{median_ms(frame_bgr.copy):.2f}" for frame_bgr in frames_bgr])
        for name in enhancer_names():
            with Pipeline(name, None, "cpu") as pipeline:
                jobs = (partial(pipeline.process, frame_bgr) for frame_bgr in frames_bgr)
                print_row(name, [f"{median_ms(job):.2f}" for job in jobs])
    if "crowds" in a.only:
        print_row("Objects at 1080p", ["suppress", "track", "draw"])
        for crowd in CROWDS:
            print_row(str(crowd), [f"{ms:.2f}" for ms in time_crowd(frames_bgr[1], crowd)])
    if "ssim" in a.only:
        time_ssim(frames_bgr[1])


if __name__ == "__main__":
    main()
