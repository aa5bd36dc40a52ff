"""A node's life: start, spin until told to stop, and clean up."""

import logging
import os
from collections.abc import Callable
from contextlib import closing
from typing import Any

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import NameValidationException, ParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.signals import SignalHandlerOptions

from uw_perception.common.signals import stop_requests
from uw_perception.errors import UwError

STOP_CHECK_INTERVAL_S = 0.1
# The launch file knows by it that starting again will not help.
UNUSABLE_SETTINGS = os.EX_CONFIG


def steady_timer(node: Any, interval_s: float, callback: Callable[[], object]) -> Any:
    """A timer that runs even when simulated time stands still."""
    return node.create_timer(interval_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class Closing:
    """What `run_node` needs of a node, of either kind."""

    finished = False
    every = steady_timer

    def close(self: Any) -> None:
        self.destroy_node()


class _ToRosLog(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.target = get_logger("uw_perception")

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each calling line, so each needs a line of its own.
        if record.levelno >= logging.ERROR:
            self.target.error(record.getMessage())
        elif record.levelno >= logging.WARNING:
            self.target.warning(record.getMessage())
        else:
            self.target.info(record.getMessage())


def run_node(node_class: Any, **options: Any) -> int:
    try:
        # rclpy's own handler would shut the context down under a callback that is still publishing.
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        # Other failures, such as a network that is not up yet, are worth a respawn.
        if "parse" not in str(error):
            raise
        get_logger("uw_perception").fatal(f"The parameters cannot be read: {error}")
        return UNUSABLE_SETTINGS
    handler = _ToRosLog()
    library_log = logging.getLogger("uw_perception")
    library_log.setLevel(logging.INFO)
    library_log.addHandler(handler)
    try:
        node = node_class(**options)
        # In this order, as one Ctrl-C arrives twice, and the second must not break the closing.
        with stop_requests() as stop, closing(node):
            # A node's logger also reaches /rosout.
            handler.target = node.get_logger()
            executor = SingleThreadedExecutor()
            executor.add_node(node)
            while not (stop.is_set() or node.finished):
                executor.spin_once(STOP_CHECK_INTERVAL_S)
    except (UwError, ParameterException, NameValidationException, OSError) as error:
        get_logger("uw_perception").fatal(str(error))
        return UNUSABLE_SETTINGS
    finally:
        rclpy.try_shutdown()
    return 0
