"""Build, check and cache the TensorRT engines, so that the node starts at once."""

import argparse

from uw_perception.cli.options import add_option_flags, chosen_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_option_flags(parser, ("enhancer", "detector"))
    parser.add_argument("--force", action="store_true", help="discard every cached engine first")


def run(arguments: argparse.Namespace) -> None:
    from uw_perception.pipeline import Pipeline
    from uw_perception.runtime.tensorrt import cache

    cache.forget(cache.REFUSAL)
    if arguments.force:
        cache.forget(cache.PLAN)
    options = chosen_options(arguments)
    Pipeline(options.enhancer, options.detector, "tensorrt").close()
    print(f"The engines are ready in {cache.cache_folder()}")
