"""Ctrl-C, SIGTERM and SIGHUP, without a traceback or a broken file. For the main thread."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn

SIGNALS = [signal.SIGINT, signal.SIGTERM]
# Under nohup, the work must outlive its terminal.
if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
    SIGNALS.append(signal.SIGHUP)


@contextmanager
def stop_requests(event: threading.Event | None = None) -> Iterator[threading.Event]:
    """An event that any of them sets, for work that must stop where its output is whole."""
    requested = event or threading.Event()
    previous = {number: signal.signal(number, lambda *_: requested.set()) for number in SIGNALS}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def exit_after(program: Callable[[], int], status_if_stopped: int) -> NoReturn:
    """Run a program as the whole process, and end it quietly at any of them."""
    ending = threading.Event()

    def stop(*_: object) -> None:
        # Under `ros2 launch`, one Ctrl-C arrives twice; the second must not break the clean-up.
        if not ending.is_set():
            ending.set()
            raise KeyboardInterrupt

    def exit_if_swallowed(unraisable: "sys.UnraisableHookArgs") -> None:
        # Raised inside a C library's callback, the interrupt would be printed and then lost.
        if unraisable.exc_type is KeyboardInterrupt:
            os._exit(status_if_stopped)
        sys.__unraisablehook__(unraisable)

    sys.unraisablehook = exit_if_swallowed
    try:
        for number in SIGNALS:
            signal.signal(number, stop)
        status = program()
    except BaseException as error:
        # An interrupted import of a C extension surfaces as some other error.
        if not (ending.is_set() or isinstance(error, KeyboardInterrupt)):
            raise
        status = status_if_stopped
    finally:
        ending.set()
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN)
    # Spares the exit a collection of every library's objects, which is a tenth of a short command.
    gc.freeze()
    sys.exit(status)
