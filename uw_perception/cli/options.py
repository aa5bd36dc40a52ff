"""Options that several commands share."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from uw_perception.errors import InputError
from uw_perception.options import OPTIONS, Options
from uw_perception.parameters import PARAMETERS

SEVERAL_ENHANCERS = "'all', or names, model folders and folders of pictures, with commas"
Number = TypeVar("Number", int, float)


def within(kind: type[Number], low: Number, high: Number) -> Callable[[str], Number]:
    """An argparse type for a number in a closed range."""

    def number(text: str) -> Number:
        value = kind(text)
        if not low <= value <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}, not {text}")
        return value

    return number


def comma_separated(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def add_output_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier result in DIR")


def add_topic_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--topic", help="the bag's camera topic, if it has several")


def add_seed_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=within(int, 0, 2**32), default=0, help="(%(default)s)")


def add_depth_option(parser: argparse.ArgumentParser) -> None:
    text = "of the depth maps (mm if they are 16-bit, m if floats)"
    parser.add_argument("--depth-unit", choices=("mm", "cm", "m"), help=text)


def add_run_options(parser: argparse.ArgumentParser) -> None:
    add_output_options(parser)
    add_topic_option(parser)


def add_parallel_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--jobs", type=within(int, 1, 256), help="inputs to process at once (one for each core)")
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler whose workers see the same paths")


def _parse(name: str, text: str) -> Any:
    try:
        return PARAMETERS[name].parse(name, text)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def add_option_flags(parser: argparse.ArgumentParser, names: Iterable[str], **helps: str) -> None:
    """A flag for each of these parameters. `chosen_options` reads those of `Options`."""
    for name in names:
        option = PARAMETERS[name]
        default = option.as_parameter(option.default)
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=partial(_parse, name),
            choices=option.choices or None,
            default=argparse.SUPPRESS,
            help=helps.get(name, option.description) + (f" ({default})" if default != "" else ""),
        )


def add_pipeline_options(parser: argparse.ArgumentParser, **helps: str) -> None:
    """Every option, and the node's parameter file, which they override."""
    add = parser.add_argument
    add("--params-file", type=Path, metavar="FILE", help="the node's own; flags override it")
    add("--node", default="", help="whose parameters to take, if FILE's nodes differ")
    add("--camera", default="", help="whose parameters to take, if FILE's cameras differ")
    add_option_flags(parser, OPTIONS, **helps)


def chosen_options(arguments: argparse.Namespace) -> Options:
    """Flags win over the parameter file, and that over the defaults."""
    given, options = vars(arguments), Options()
    if given.get("params_file"):
        from uw_perception.params_file import read_options

        topic = given.get("topic") or ""
        options = read_options(arguments.params_file, arguments.node, arguments.camera, topic)
    return replace(options, **{name: given[name] for name in OPTIONS if name in given})
