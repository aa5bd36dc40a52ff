"""Options that several commands share."""

import argparse
from collections.abc import Callable
from typing import TypeVar

Number = TypeVar("Number", int, float)


def within(kind: type[Number], low: Number, high: Number) -> Callable[[str], Number]:
    """An argparse type for a number in a closed range."""

    def number(text: str) -> Number:
        value = kind(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}, not {text}")
        return value

    return number


def add_model_options(parser: argparse.ArgumentParser) -> None:
    for kind in ("enhancer", "detector"):
        parser.add_argument(
            f"--{kind}", default="default", help="a name, a model folder or 'none' (%(default)s)"
        )


def add_pipeline_options(parser: argparse.ArgumentParser) -> None:
    add_model_options(parser)
    parser.add_argument(
        "--backend",
        choices=("auto", "tensorrt", "cpu"),
        default="auto",
        help="'auto' takes TensorRT where it runs (%(default)s)",
    )
