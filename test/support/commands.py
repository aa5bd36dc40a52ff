import json
import subprocess
import sys
import time
from pathlib import Path

from uw_perception.cli.main import run_command

ROOT = Path(__file__).parents[2]


def uw(*arguments):
    """Run a command in this process, and return its exit status."""
    return run_command([str(argument) for argument in arguments])


def start_uw(*arguments):
    command = [sys.executable, "-m", "uw_perception", *map(str, arguments)]
    return subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def wait_until(condition, what, timeout_s=120, pause=time.sleep):
    deadline_s = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, f"gave up waiting for {what}"
        pause(0.02)
    return value


def read_lines(folder):
    return [json.loads(line) for line in (folder / "detections.jsonl").read_text().splitlines()]
