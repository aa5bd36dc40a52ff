"""The thread that processes frames, and the watchdog that ends the process if it hangs."""

import faulthandler
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

log = logging.getLogger(__name__)
CRASHED = 1
# Building TensorRT engines on a small Jetson takes minutes.
LOADING_LIMIT_S = 3600


def _exit(reason: str) -> NoReturn:
    """Without cleaning up, which a wedged GPU would block too."""
    log.error("%s Exiting, to be started afresh.", reason)
    os._exit(CRASHED)


@contextmanager
def exiting_on_failure() -> Iterator[None]:
    try:
        yield
    # After a CUDA error the context is unusable, and only a new process gets another.
    except Exception as error:
        _exit(f"Processing failed with {type(error).__name__}: {error}")


class Worker:
    """Holds each camera's newest frame, and serves the cameras in turn."""

    def __init__(self, process: Callable[[Any, Any, float], None], hang_timeout_s: float) -> None:
        self._process, self._hang_timeout_s = process, hang_timeout_s
        self._newest: dict[Any, tuple[Any, float]] = {}
        self._changed = threading.Condition()
        self._busy_since_s: float | None = None
        threading.Thread(target=self._run, name="uw_frames", daemon=True).start()

    def submit(self, camera: Any, frame: Any) -> bool:
        """Whether it took the place of a frame that was still waiting."""
        with self._changed:
            replaced = camera in self._newest
            self._newest[camera] = (frame, time.monotonic())
            self._changed.notify_all()
        return replaced

    def drain(self) -> None:
        """Drop what waits, and let the frame in hand finish."""
        with self._changed:
            self._newest.clear()
            if not self._changed.wait_for(lambda: self._busy_since_s is None, self._hang_timeout_s):
                _exit("A frame does not finish.")

    def _run(self) -> None:
        while True:
            with self._changed:
                self._busy_since_s = None
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._newest)
                camera = next(iter(self._newest))
                frame, arrived_s = self._newest.pop(camera)
                self._busy_since_s = time.monotonic()
            with exiting_on_failure():
                self._process(camera, frame, arrived_s)

    def watch(self) -> None:
        """Call this often. If the calls stop, the process ends too, even with the GIL held."""
        since_s = self._busy_since_s
        if since_s is not None and time.monotonic() - since_s > self._hang_timeout_s:
            _exit(f"A frame has taken over {self._hang_timeout_s:g} s.")
        faulthandler.dump_traceback_later(2 * self._hang_timeout_s, exit=True)

    @contextmanager
    def loading(self) -> Iterator[None]:
        faulthandler.dump_traceback_later(LOADING_LIMIT_S, exit=True)
        try:
            yield
        finally:
            self.watch()
