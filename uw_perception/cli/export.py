"""Write a model folder's ONNX graphs from its weights."""

import argparse
from contextlib import suppress
from functools import partial
from pathlib import Path

from uw_perception.cli.options import add_topic_option
from uw_perception.errors import InputError, ModelError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="a model folder")
    add("--out", type=Path, help="a new folder for the whole model (MODEL itself)")
    add(
        "--calibrate", metavar="FOOTAGE", help="make a detector's INT8 graph anew, for this footage"
    )
    add("--enhancer", default="default", help="that the footage will go through (%(default)s)")
    add_topic_option(parser)


def run(arguments: argparse.Namespace) -> None:
    from uw_perception.detect.letterbox import scale_to
    from uw_perception.frames.sampling import sample_footage
    from uw_perception.pipeline import Pipeline
    from uw_perception.runtime.models import INT8_GRAPH, Model, read_card
    from uw_perception.training.detector.quantization import CALIBRATION_FRAMES
    from uw_perception.training.model_files import load_net, save_model

    a = arguments
    if a.out and any(a.out.glob("*")):
        raise InputError(f"{a.out} is not empty; choose another --out.")
    model, frames_bgr, int8 = Model(a.model, read_card(a.model)), [], b""
    if a.calibrate:
        if model.card.kind != "detector":
            raise InputError("--calibrate is for a detector.")
        resize = partial(scale_to, model.card.input_wh)
        with Pipeline(a.enhancer, None, "cpu") as pipeline:
            raw_bgr = sample_footage(a.calibrate, a.topic, CALIBRATION_FRAMES, resize)
            frames_bgr = [pipeline.process(frame_bgr).enhanced_bgr for frame_bgr in raw_bgr]
    else:
        # It cannot be made from the weights alone, so a whole one is kept.
        with suppress(ModelError):
            int8 = model.read(INT8_GRAPH)
    out = a.out or model.folder
    card = save_model(load_net(model), model.card, out, frames_bgr, int8)
    print(f"Wrote {', '.join(card.graphs) or 'the weights'} to {out}")
    if card.kind == "detector" and INT8_GRAPH not in card.graphs:
        print("It has no INT8 graph, so it runs more slowly on x86; --calibrate makes one.")
