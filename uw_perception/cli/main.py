"""Enhance underwater frames and find objects in them."""

import argparse
import importlib
import logging
import shlex
import sys
from collections.abc import Sequence

from uw_perception.common.signals import exit_after
from uw_perception.errors import UwError

# Each command imports its heavy libraries only when it runs, which keeps --help quick.
COMMANDS = (
    "run", "eval", "train", "adapt", "synthesize", "vote", "export", "build-engine",
    "bench", "doctor",
)  # fmt: skip
EXTRAS = {
    **dict.fromkeys(("torch", "torchvision", "timm", "safetensors", "tensorboard"), "[train]"),
    **dict.fromkeys(("onnx", "onnxruntime"), "[train]"),
    "matplotlib": "[eval]",
    "distributed": "[cluster]",
}
INTERRUPTED = 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="uw", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = importlib.import_module(f"uw_perception.cli.{name.replace('-', '_')}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def run_command(argv: Sequence[str]) -> int:
    arguments = build_parser().parse_args(argv)
    arguments.command_line = shlex.join(["uw", *argv])
    logging.basicConfig(format="%(message)s")
    logging.getLogger("uw_perception").setLevel(logging.INFO)
    try:
        return int(arguments.run(arguments) or 0)
    except (UwError, OSError) as error:
        print(f"uw: {error}", file=sys.stderr)
    except MemoryError as error:
        print(f"uw: there is not enough memory for this input. {error}", file=sys.stderr)
    except ModuleNotFoundError as error:
        cure = f"pip install '.{EXTRAS.get(str(error.name), '')}'"
        print(f"uw: this needs {error.name}; in the checkout, run {cure}", file=sys.stderr)
    return 1


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    exit_after(lambda: run_command(sys.argv[1:]), INTERRUPTED)
