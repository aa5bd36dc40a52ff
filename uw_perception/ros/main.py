"""The nodes' entry points. ROS is imported only once Ctrl-C is in hand."""

import importlib
import os
import signal
import sys
import threading
from typing import Any

from uw_perception.common.signals import exit_after

# `ros2 launch` leaves its nodes running when it gets SIGTERM or is killed. However it ends, the
# pipe that it gave them as standard input closes, and our launch file tells them to watch that.
EXIT_WITH_STDIN = "UW_EXIT_WITH_STDIN"


def _stop_when_stdin_closes() -> None:
    while os.read(sys.stdin.fileno(), 4096):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def _run(module: str, node_class: str, **options: Any) -> None:
    def program() -> int:
        if os.environ.get(EXIT_WITH_STDIN):
            threading.Thread(target=_stop_when_stdin_closes, daemon=True).start()
        from uw_perception.ros.spinning import run_node

        return run_node(
            getattr(importlib.import_module(f"uw_perception.ros.{module}"), node_class), **options
        )

    exit_after(program, status_if_stopped=0)


def pipeline_node() -> None:
    _run("perception_node", "PerceptionNode", name="pipeline", enhances=True, detects=True)


def enhancer_node() -> None:
    _run("perception_node", "PerceptionNode", name="enhancer", enhances=True, detects=False)


def detector_node() -> None:
    _run("perception_node", "PerceptionNode", name="detector", enhances=False, detects=True)


def replay_node() -> None:
    _run("replay_node", "ReplayNode")


def recorder_node() -> None:
    _run("recorder_node", "RecorderNode")
