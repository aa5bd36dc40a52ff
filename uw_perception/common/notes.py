"""The warnings that a piece of work logged, kept for its report."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class _Collector(logging.Handler):
    def __init__(self, notes: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._notes, self._thread = notes, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        # A Dask worker may run several inputs at once, each on its own thread.
        if record.thread == self._thread:
            self._notes.append(record.getMessage())


@contextmanager
def collecting_notes(notes: list[str]) -> Iterator[None]:
    log, collector = logging.getLogger("uw_perception"), _Collector(notes)
    log.addHandler(collector)
    try:
        yield
    finally:
        log.removeHandler(collector)
