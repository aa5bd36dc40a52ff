"""Tune the enhancer to new water, from unlabelled footage."""

import argparse
from pathlib import Path

from uw_perception.cli.options import add_topic_option
from uw_perception.cli.train import add_training_options, make_run, prepare_torch
from uw_perception.errors import InputError

DEFAULT_MINUTES = 5.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("footage", metavar="FOOTAGE", help="a bag, a video or a folder from the new site")
    add("--data", type=Path, nargs="+", help="any labelled set with the detector's classes")
    add_topic_option(parser)
    add("--enhancer", default="default", help="the enhancer to start from (%(default)s)")
    add("--detector", default="default", help="the detector that it must help (%(default)s)")
    add("--tune-detector", action="store_true", help="tune that too, into OUT/detector")
    add_training_options(parser, DEFAULT_MINUTES, batch_size=8, learning_rate=5e-4)


def run(arguments: argparse.Namespace) -> None:
    a = arguments
    if not a.data:
        raise InputError(
            "uw adapt needs --data: labelled images with the detector's classes, from any water. "
            "For the shipped detector, download DUO (github.com/chongweiliu/DUO). Or make a set "
            "from a dive where the detector works: uw run DIVE --save-labels yolo --out DIR, "
            "then --data DIR/dataset."
        )
    prepare_torch()
    from uw_perception.adapt.workflow import Adaptation, adapt
    from uw_perception.evaluation.evaluate import REPORT_NAME

    request = Adaptation(a.footage, a.topic, a.data, a.enhancer, a.detector, a.tune_detector)
    training = make_run(a)
    with training.claim_folder():
        results = adapt(request, training)
    if results:
        detector = f" detector:={a.out / 'detector'}" if a.tune_detector else ""
        print(*results["verdict"], sep="\n")
        print(f"Launch with enhancer:={a.out}{detector}. The report: {a.out / REPORT_NAME}")
