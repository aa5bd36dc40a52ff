"""Packets that wait for their decoder, which must see each one but may not fall behind."""

import threading
import time
from collections import deque
from typing import Generic, TypeVar

Item = TypeVar("Item")
MAX_WAIT_S = 0.3
# For a stream with no key frames.
MAX_ITEMS = 300


class Backlog(Generic[Item]):
    """A queue between threads. A key frame empties it if the oldest packet is late."""

    def __init__(self) -> None:
        self._items: deque[tuple[float, Item]] = deque(maxlen=MAX_ITEMS)
        self._changed = threading.Condition()
        self._is_closed = False

    def put(self, item: Item, is_key_frame: bool) -> int:
        """Returns how many were dropped."""
        now_s = time.monotonic()
        with self._changed:
            waiting = len(self._items)
            if is_key_frame and waiting and now_s - self._items[0][0] > MAX_WAIT_S:
                self._items.clear()
            self._items.append((now_s, item))
            self._changed.notify()
            return waiting + 1 - len(self._items)

    def take(self) -> Item | None:
        """Waits for the oldest. None once it is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._items or self._is_closed)
            return None if self._is_closed else self._items.popleft()[1]

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()
