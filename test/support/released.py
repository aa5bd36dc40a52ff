"""The released version, taken from git's history, to write files as users have them."""

import os
import subprocess
import sys

import pytest

from support.commands import ROOT

FORMAT_1_COMMIT = "0bb6b4b"


def check_out_format_1(folder):
    paths = ("uw_perception", "models", "config", "package.xml")
    archive = subprocess.run(
        ["git", "archive", FORMAT_1_COMMIT, *paths], cwd=ROOT, capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs a clone with the released commit")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def run_released(folder, *commands):
    """Each command is a list of `uw`'s arguments. One process runs them all."""
    lines = [[str(argument) for argument in command] for command in commands]
    code = f"from uw_perception.cli.main import run_command as uw; assert not any(map(uw, {lines}))"
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, check=True)
