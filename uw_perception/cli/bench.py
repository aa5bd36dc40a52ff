"""Time each stage of the pipeline, in a report that describes this machine."""

import argparse
import re

from uw_perception.cli.doctor import describe_machine
from uw_perception.cli.options import add_pipeline_options, chosen_options, within


def _size_wh(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)[xX×](\d+)", text)):
        raise argparse.ArgumentTypeError(f"must be WIDTHxHEIGHT, such as 1920x1080, not {text}")
    return int(match[1]), int(match[2])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_pipeline_options(parser)
    add = parser.add_argument
    add("--size", type=_size_wh, nargs="+", default=[(640, 480), (1280, 720), (1920, 1080)],
        metavar="WxH", help="frame sizes (640x480 1280x720 1920x1080)")  # fmt: skip
    add("--frames", type=within(int, 1, 100_000), default=200, help="for each size (%(default)s)")


def run(arguments: argparse.Namespace) -> None:
    from uw_perception.common.hardware import describe_cpu
    from uw_perception.evaluation.timing import time_stages
    from uw_perception.pipeline import Pipeline

    with Pipeline.from_options(chosen_options(arguments)) as pipeline:
        print(f"Back end {pipeline.backend}; {describe_cpu()}; simulated frames.")
        describe_machine()
        for size_wh in arguments.size:
            stages = time_stages(pipeline, size_wh, arguments.frames)
            print("\n{:<12}{:>10}{:>10}".format("{}×{}".format(*size_wh), "median ms", "p95 ms"))
            for stage, (median_ms, p95_ms) in stages.items():
                print(f"{stage:<12}{median_ms:>10.2f}{p95_ms:>10.2f}")
