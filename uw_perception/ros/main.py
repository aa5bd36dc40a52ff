"""The nodes' entry points. ROS is imported only once Ctrl-C is in hand."""

import importlib
from typing import Any

from uw_perception.common.signals import exit_after


def _run(module: str, node_class: str, **options: Any) -> None:
    def program() -> int:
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
