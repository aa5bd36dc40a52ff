"""Put in-air pictures under water, with their labels."""

import argparse
from contextlib import suppress
from pathlib import Path

from uw_perception.cli.options import add_depth_option, add_output_options, add_seed_option
from uw_perception.errors import InputError
from uw_perception.water.formation import JERLOV_TYPES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "in_air", type=Path, metavar="IN_AIR", help="pictures or a labelled dataset, depth optional"
    )
    add_output_options(parser)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--jerlov", nargs="+", type=str.upper, choices=JERLOV_TYPES, default=list(JERLOV_TYPES),
        metavar="TYPE", help=f"the physical model, in {', '.join(JERLOV_TYPES)} (all)")  # fmt: skip
    add("--model", type=Path, help="from `uw train gan`: the hybrid model, WaterGAN or CycleGAN")
    add_depth_option(parser)
    add_seed_option(parser)


def run(arguments: argparse.Namespace) -> None:
    from uw_perception.common.output_folder import OutputFolder
    from uw_perception.datasets import synthesis
    from uw_perception.datasets.rgbd import open_rgbd
    from uw_perception.datasets.splits import ONLY_VAL

    a = arguments
    splits = {"train": open_rgbd(a.in_air, "train", a.depth_unit)}
    if splits["train"].classes:
        with suppress(InputError):
            val = open_rgbd(a.in_air, ONLY_VAL, a.depth_unit)
            if val.images != splits["train"].images:
                splits["val"] = val
    names = synthesis.DATASET_NAMES if splits["train"].classes else synthesis.PAIRS_NAMES
    unlisted = synthesis.unlisted_files(a.out, splits["train"])
    out = OutputFolder(a.out, "synthesize", names, [splits["train"].root], a.overwrite, unlisted)
    out.check()
    render = synthesis.jerlov_renderer(a.jerlov, a.seed)
    if a.model:
        from uw_perception.training.gan.rendering import load_synthesiser

        render = load_synthesiser(a.model, a.seed)
    # A fault in the last depth map must not leave half a dataset in place of a whole one.
    count = sum(1 for dataset in splits.values() for _ in dataset.read())
    with out:
        synthesis.write_synthetic(splits, render, out)
    print(f"{a.out}: {count} images, as {'a YOLO dataset' if splits['train'].classes else 'pairs'}")
