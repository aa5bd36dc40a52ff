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
    "run", "survey", "eval", "train", "adapt", "synthesize", "vote", "export", "build-engine",
    "bench", "doctor",
)  # fmt: skip
EXTRAS = {
    **dict.fromkeys(("torch", "torchvision", "timm", "safetensors", "tensorboard"), "[train]"),
    **dict.fromkeys(("onnx", "onnxruntime"), "[train]"),
    "matplotlib": "[eval]",
    "distributed": "[cluster]",
}
INTERRUPTED = 130


def build_parser(names: Sequence[str] = COMMANDS) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="uw", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in names:
        module = importlib.import_module(f"uw_perception.cli.{name.replace('-', '_')}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def run_command(argv: Sequence[str]) -> int:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("uw_perception").setLevel(logging.INFO)
    try:
        # Only the chosen command is imported, so that `uw doctor` starts whatever is broken.
        chosen = [name for name in COMMANDS if name in argv[:1]]
        arguments = build_parser(chosen or COMMANDS).parse_args(argv)
        arguments.command_line = shlex.join(["uw", *argv])
        return int(arguments.run(arguments) or 0)
    except (UwError, OSError) as error:
        print(f"uw: {error}", file=sys.stderr)
    except MemoryError as error:
        print(f"uw: there is not enough memory for this input. {error}", file=sys.stderr)
    except ImportError as error:
        cure = "run `uw doctor` for the cure"
        if extra := EXTRAS.get(str(error.name)):
            from uw_perception.cli.libraries import pip_command

            cure = f"in the checkout, run {pip_command(f'.{extra}')}"
        print(f"uw: {error}; {cure}", file=sys.stderr)
    return 1


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    exit_after(lambda: run_command(sys.argv[1:]), INTERRUPTED)
