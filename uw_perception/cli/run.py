"""Enhance an image, folder, video or bag, and find the objects in it."""

import argparse
import json
from contextlib import closing, nullcontext
from pathlib import Path

from uw_perception.cli.options import add_pipeline_options, add_run_options, chosen_options
from uw_perception.common.signals import stop_requests
from uw_perception.errors import FrameError, InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="INPUT", help="an image, a folder, a video, a bag, or 'sim'")
    add_run_options(parser)
    add_pipeline_options(parser)
    add("--save", choices=("frames", "video", "bag"), help="(like the input)")
    add("--annotate", action="store_true", help="also save the frames with their boxes drawn")
    add("--save-labels", choices=("yolo", "coco"), help="also write DIR/dataset, for correcting")


def run(arguments: argparse.Namespace) -> None:
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    from uw_perception.common.output_folder import DATASET_NAME, OutputFolder
    from uw_perception.common.unlisted_results import run_files
    from uw_perception.datasets.writing import DatasetWriter
    from uw_perception.detect.drawing import draw_detections
    from uw_perception.frames.outputs import COUNTS_NAME, Outputs, output_names
    from uw_perception.frames.skips import SkippedFrames
    from uw_perception.frames.sources import open_source
    from uw_perception.pipeline import Pipeline

    a = arguments
    source = open_source(a.input, a.topic)
    skipped, frame_count, detection_count = SkippedFrames(), 0, 0
    save = a.save or source.kind
    names = output_names(save, a.annotate) + ([DATASET_NAME] if a.save_labels else [])
    out = OutputFolder(a.out, "run", names, [Path(a.input)], a.overwrite, run_files(a.out))
    with Pipeline.from_options(chosen_options(a)) as pipeline:
        if a.save_labels and not pipeline.detector:
            raise InputError("--save-labels needs a detector.")
        dataset = DatasetWriter(out, DATASET_NAME, a.save_labels, pipeline.classes)
        with (
            stop_requests() as stop,
            out,
            closing(Outputs(out, save, source)) as outputs,
            closing(dataset) if a.save_labels else nullcontext(),
            logging_redirect_tqdm(),
        ):
            for frame in tqdm(source.frames(), total=source.count, unit="frame", disable=None):
                if stop.is_set():
                    break
                try:
                    raw_bgr = frame.decode_bgr()
                    result = pipeline.process(raw_bgr, frame.time_s)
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
                if a.save_labels:
                    dataset.write(frame.name, raw_bgr, result.detections)
                frame_count += 1
                detection_count += len(result.detections)
            counts = {name: pipeline.stream.counts.get(name, 0) for name in pipeline.classes}
            if counted := pipeline.detector and source.kind != "frames":
                out.write(COUNTS_NAME, f"{json.dumps(counts)}\n".encode())
    if not (frame_count or stop.is_set()):
        raise InputError(f"No frame of {a.input} could be used.")
    print(f"{a.out}: frames {frame_count}, skipped {skipped.count}, detections {detection_count}")
    if counted:
        print("Distinct animals:", ", ".join(f"{name} {count}" for name, count in counts.items()))
    if stop.is_set():
        raise KeyboardInterrupt
