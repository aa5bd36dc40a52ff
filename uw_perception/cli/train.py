"""Train a model. Run the same command again to go on after a stop."""

import argparse
import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from uw_perception.cli.options import (
    add_depth_option,
    add_seed_option,
    add_topic_option,
    comma_separated,
    within,
)

if TYPE_CHECKING:
    from uw_perception.training.run import Run

DEFAULT_MINUTES = 20.0
PAIRS_HELP = "folders with train/raw and train/reference"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(dest="kind", required=True)
    _add_detector(kinds.add_parser("detector", help="the SSD"))
    _add_enhancer(kinds.add_parser("enhancer", help="the network that predicts a correction"))
    _add_waternet(kinds.add_parser("waternet", help="Water-Net"))
    _add_gan(
        kinds.add_parser("gan", help="HybridDetectionGAN, or a baseline, from unpaired images")
    )


# fmt: off
def _add_detector(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", type=Path, nargs="+", required=True,
        help="YOLO, COCO or VOC; classes match by name")
    add("--background", type=Path, nargs="+", default=[], metavar="FOOTAGE",
        help="folders of images, videos or bags with nothing to detect")
    add("--classes", type=comma_separated, default=(), metavar="A,B",
        help="the classes to learn, in order; other objects become background (all)")
    add("--init", help="a detector to start from (ImageNet weights)")
    add("--network", choices=("mobile", "ssd512"), default="mobile",
        help="without --init: ours, or the paper's VGG-16 for a GPU (%(default)s)")
    add("--enhancer", help="train on this enhancer's output (on raw frames)")
    add("--same-water", action="store_true", help="do not lay other waters over the images")
    add("--sim-frames", type=within(int, 0, 5000), default=0, help="simulated frames to add (0)")
    add("--crop", type=int, choices=range(64, 641, 32), default=256, metavar="PX",
        help="side of the training crops, in steps of 32 (%(default)s)")
    add_training_options(parser, DEFAULT_MINUTES, batch_size=16, learning_rate=2e-3)


def _add_enhancer(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pairs", type=Path, nargs="+", required=True, help=PAIRS_HELP)
    add("--data", type=Path, nargs="+", default=[], help="labelled sets for the detector to score")
    add("--detector", default="default", help="the frozen detector (%(default)s)")
    add("--in-air", type=Path, nargs="+", default=[], help="folders of pictures to leave alone")
    add("--lamp-lit", nargs="+", default=[], metavar="FOOTAGE",
        help="a seabed under the vehicle's lamps, to be evened out; needs no references")
    add("--init", help="an enhancer to start from")
    add_training_options(parser, DEFAULT_MINUTES, batch_size=32, learning_rate=2e-3)


def _add_waternet(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pairs", type=Path, nargs="+", required=True, help=PAIRS_HELP)
    add("--size", type=within(int, 16, 480), default=112, metavar="PX",
        help="the side to which pictures are resized (%(default)s)")
    add("--init", help="a Water-Net to start from")
    add_training_options(parser, DEFAULT_MINUTES, batch_size=16, learning_rate=1e-3)


def _add_gan(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--in-air", type=Path, nargs="+", required=True,
        help="pictures or labelled datasets, depth optional")
    add("--footage", required=True, help="underwater: a bag, a video or a folder")
    add_topic_option(parser)
    add("--config", nargs="+", default=[], metavar="LAYER",
        help="'paper', a baseline, a YAML file or KEY=VALUE, each over 'small' and the last")
    add("--detector", help="the perceptor: a detector trained on the in-air pictures")
    add_depth_option(parser)
    add_training_options(parser, None, None, None)


def add_training_options(
    parser: argparse.ArgumentParser,
    minutes: float | None,
    batch_size: int | None,
    learning_rate: float | None,
) -> None:
    """A default of None is left to the config."""
    add = parser.add_argument
    add("--out", type=Path, required=True, help="the model folder, which holds the checkpoint too")
    add("--minutes", type=within(float, 0.01, 1e6),
        help="time budget" + (f" ({minutes:g} unless --steps is given)" if minutes else ""))
    add("--steps", type=within(int, 1, 10**9), help="step budget; alone, it makes a run repeatable")
    add("--batch-size", type=within(int, 1, 4096), default=batch_size,
        help=f"for each process ({batch_size or 'from the config'})")
    add("--learning-rate", type=within(float, 1e-7, 1.0), default=learning_rate,
        help=f"({learning_rate or 'from the config'})")
    add_seed_option(parser)
    add("--device", choices=("auto", "cpu", "cuda"), default="auto", help="(%(default)s)")
    add("--terms", default="Not stated.", help="the data's credits and terms, for the card")
    parser.set_defaults(default_minutes=minutes)
# fmt: on


def prepare_torch() -> None:
    """For before torch is imported."""
    # Each step allocates large tensors anew; huge pages spare most of the page faults.
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    # Threads that spin while they wait slow a step a hundredfold if a core is busy elsewhere.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")


def make_run(a: argparse.Namespace) -> "Run":
    from uw_perception.training.distributed import choose_device
    from uw_perception.training.loop import Schedule
    from uw_perception.training.run import Run

    minutes = a.minutes or (None if a.steps else a.default_minutes)
    schedule = Schedule(a.learning_rate, a.steps, minutes, a.seed)
    return Run(a.out, schedule, a.batch_size, choose_device(a.device), a.command_line, a.terms)


def run(arguments: argparse.Namespace) -> None:
    prepare_torch()
    from uw_perception.training.detector.training import DetectorRecipe, train_detector
    from uw_perception.training.distributed import rank
    from uw_perception.training.enhancer.training import EnhancerRecipe, train_enhancer
    from uw_perception.training.gan.config import read_config
    from uw_perception.training.gan.training import GanRecipe, train_gan
    from uw_perception.training.waternet.training import train_waternet

    a = arguments
    if a.kind == "detector":
        views = (a.enhancer, a.sim_frames, a.network, a.same_water, a.background, a.classes)
        train = partial(train_detector, DetectorRecipe(a.data, a.crop, a.init, *views))
    elif a.kind == "enhancer":
        recipe = EnhancerRecipe(a.pairs, a.data, a.detector, a.in_air, a.lamp_lit, a.init)
        train = partial(train_enhancer, recipe)
    elif a.kind == "waternet":
        train = partial(train_waternet, a.pairs, a.size, a.init)
    else:
        config = read_config(a.config)
        a.batch_size = a.batch_size or config.batch_size
        a.learning_rate = a.learning_rate or config.learning_rate
        train = partial(
            train_gan, GanRecipe(config, a.in_air, a.footage, a.topic, a.detector, a.depth_unit)
        )
    training = make_run(a)
    with training.claim_folder():
        train(training)
    if not rank():
        print(f"Wrote the {'detector' if a.kind == 'detector' else 'enhancer'} to {a.out}")
