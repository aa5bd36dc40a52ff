"""Enhance an image, folder, video or bag, and find the objects in it."""

import argparse
from contextlib import closing
from pathlib import Path

from uw_perception.cli.options import add_pipeline_options, within
from uw_perception.errors import FrameError, InputError
from uw_perception.interrupts import stop_requests


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="INPUT", help="an image, a folder, a video, a bag, or 'sim'")
    add("--out", type=Path, required=True, metavar="DIR")
    add_pipeline_options(parser)
    add("--min-score", type=within(float, 0.0, 1.0), default=0.3, help="(%(default)s)")
    add("--topic", help="the bag's camera topic, if it has several")
    add("--save", choices=("frames", "video", "bag"), help="(like the input)")
    add("--annotate", action="store_true", help="also save the frames with their boxes drawn")
    add("--overwrite", action="store_true", help="replace an earlier result in DIR")


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    from uw_perception.detect.drawing import draw_detections
    from uw_perception.frames.outputs import Outputs, clear_outputs
    from uw_perception.frames.skips import SkippedFrames
    from uw_perception.frames.sources import open_source
    from uw_perception.pipeline import Pipeline

    a = arguments
    source = open_source(a.input, a.topic)
    skipped, frame_count, detection_count = SkippedFrames(), 0, 0
    with Pipeline(a.enhancer, a.detector, a.backend, a.min_score) as pipeline:
        clear_outputs(a.out, Path(a.input), a.overwrite)
        with (
            stop_requests() as stop,
            closing(Outputs(a.out, a.save or source.kind, source)) as outputs,
            logging_redirect_tqdm(),
        ):
            for frame in tqdm(source.frames(), total=source.count, unit="frame", disable=None):
                if stop.is_set():
                    break
                try:
                    result = pipeline.process(frame.decode_bgr(), frame.time_s)
                except FrameError as error:
                    skipped.add(error)
                    outputs.write_skipped(frame, str(error))
                    continue
                images_bgr = {"enhanced": result.enhanced_bgr}
                if a.annotate:
                    images_bgr["annotated"] = draw_detections(
                        result.enhanced_bgr, result.detections, pipeline.classes
                    )
                outputs.write(frame, images_bgr, result.detections if pipeline.detector else None)
                frame_count += 1
                detection_count += len(result.detections)
    if not (frame_count or stop.is_set()):
        raise InputError(f"No frame of {a.input} could be used.")
    print(f"{a.out}: frames {frame_count}, skipped {skipped.count}, detections {detection_count}")
    if stop.is_set():
        raise KeyboardInterrupt
