"""Enhance an image, folder, video, bag or live camera, and find the objects in it."""

import argparse
import json
import math
import re
import threading
from collections.abc import Iterator
from contextlib import closing, nullcontext
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from uw_perception.cli.options import add_pipeline_options, add_run_options, chosen_options
from uw_perception.common.signals import stop_requests
from uw_perception.errors import FrameError, InputError
from uw_perception.frames.locations import redact

if TYPE_CHECKING:
    from uw_perception.common.output_folder import OutputFolder
    from uw_perception.frames.frame import Frame
    from uw_perception.frames.outputs import PictureOutput
    from uw_perception.pipeline import Pipeline

SAVE_CHOICES = ("frames", "video", "bag", "raw-bag", "none")


def seconds(text: str) -> float:
    if not re.fullmatch(r"(\d+:){0,2}(\d+\.?\d*|\.\d+)", text):
        raise argparse.ArgumentTypeError(f"must be seconds, M:SS or H:MM:SS, not {text}")
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(text.split(":"))))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    inputs = (
        "an image, a folder, a video, a bag, 'sim', rtsp://, udp://, an SDP file or /dev/videoN"
    )
    add("input", metavar="INPUT", help=inputs)
    add_run_options(parser)
    add_pipeline_options(parser)
    add("--save", choices=SAVE_CHOICES, help="the form of the pictures (like the input)")
    add("--annotate", action="store_true", help="also save the frames with their boxes drawn")
    add("--save-labels", choices=("yolo", "coco"), help="also write DIR/dataset, for correcting")
    add("--start", type=seconds, default=0.0, metavar="TIME", help="from the first frame: 90, 1:30")
    add("--end", type=seconds, default=math.inf, metavar="TIME", help="also from the first frame")


def run(arguments: argparse.Namespace) -> None:
    from uw_perception.common.output_folder import DATASET_NAME, OutputFolder
    from uw_perception.common.unlisted_results import run_files
    from uw_perception.frames.outputs import COUNTS_NAME, DETECTIONS_NAME, OUTPUTS
    from uw_perception.frames.prefetch import prefetched
    from uw_perception.frames.sources import Span, open_source
    from uw_perception.pipeline import Pipeline

    a, options, stop = arguments, chosen_options(arguments), threading.Event()
    if a.end <= a.start:
        raise InputError("--end must be after --start; both count from the input's first frame.")
    if a.save == "none" and a.annotate:
        raise InputError("--annotate saves pictures, so it cannot go with --save none.")
    source = open_source(a.input, a.topic, options.significant_bits, Span(a.start, a.end), stop)
    output = OUTPUTS[a.save or source.kind]
    pictures = ["enhanced", "annotated"] if a.annotate else ["enhanced"]
    names = [DETECTIONS_NAME, COUNTS_NAME, *output.file_names(pictures)]
    names += [DATASET_NAME] if a.save_labels else []
    out = OutputFolder(a.out, "run", names, [Path(a.input)], a.overwrite, run_files(a.out))
    out.check()
    with Pipeline.from_options(options) as pipeline:
        if a.save_labels and not pipeline.detector:
            raise InputError("--save-labels needs a detector.")
        if source.is_live:
            pipeline.warm_up()
            frames = source.frames()
        else:
            # Reaching --start can take a while, and may find nothing: both before --overwrite acts.
            frames = prefetched(source.frames())
            if (first := next(frames, None)) is None:
                raise InputError(f"{a.input} has no frames between --start and --end.")
            frames = chain([first], frames)
        with stop_requests(stop), out:
            summary = _process(a, frames, source.count, pipeline, out, output(out, source), stop)
            if pipeline.detector and source.kind != "frames":
                counts = {name: pipeline.stream.counts.get(name, 0) for name in pipeline.classes}
                out.write(COUNTS_NAME, f"{json.dumps(counts)}\n".encode())
                summary += "\nDistinct animals: " + ", ".join(f"{n} {c}" for n, c in counts.items())
                summary += f"\n{caveat}" if (caveat := pipeline.stream.count_caveat) else ""
    print(f"{a.out}: {summary}")
    if stop.is_set():
        raise KeyboardInterrupt


def _process(
    a: argparse.Namespace,
    frames: Iterator["Frame"],
    count: int | None,
    pipeline: "Pipeline",
    out: "OutputFolder",
    pictures: "PictureOutput",
    stop: threading.Event,
) -> str:
    """Decoding, inference and encoding each have a thread, with a few frames between them."""
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    from uw_perception.common.output_folder import DATASET_NAME
    from uw_perception.datasets.writing import DatasetWriter
    from uw_perception.detect.drawing import draw_detections
    from uw_perception.frames.outputs import RunWriter
    from uw_perception.frames.skips import SkippedFrames

    skipped, frame_count, detection_count = SkippedFrames(), 0, 0
    dataset = DatasetWriter(out, DATASET_NAME, a.save_labels, pipeline.classes)
    want_image = a.save != "none"
    with (
        closing(RunWriter(out, pictures)) as writer,
        closing(dataset) if a.save_labels else nullcontext(),
        logging_redirect_tqdm(),
    ):
        for frame in tqdm(frames, total=count, unit="frame", disable=None):
            if stop.is_set():
                break
            try:
                raw_bgr = frame.decode_bgr()
                result = pipeline.process(raw_bgr, frame.time_s, want_image=want_image)
            except FrameError as error:
                skipped.add(error)
                writer.write_skipped(frame, str(error))
                continue
            found = result.detections
            images_bgr = {"enhanced": result.enhanced_bgr} if want_image else {}
            if a.annotate:
                images_bgr["annotated"] = draw_detections(
                    result.enhanced_bgr, found, pipeline.classes
                )
            writer.write(frame, images_bgr, found if pipeline.detector else None)
            if a.save_labels:
                dataset.write(frame.name, raw_bgr, found)
            frame_count += 1
            detection_count += len(found)
    if not (frame_count or stop.is_set()):
        raise InputError(f"No frame of {redact(a.input)} could be used.")
    return f"frames {frame_count}, skipped {skipped.count}, detections {detection_count}"
