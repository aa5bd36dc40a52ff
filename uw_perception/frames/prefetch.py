"""Decoding on a thread of its own, a few frames ahead of their use."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from uw_perception.errors import FrameError
from uw_perception.frames.frame import Frame, refusal

FRAMES_AHEAD = 2


def prefetched(frames: Iterator[Frame]) -> Iterator[Frame]:
    """The same frames, in the same order. Not for a live source, which would fall behind."""

    def decode_next() -> Frame | None:
        if (frame := next(frames, None)) is None:
            return None
        try:
            image_bgr = frame.decode_bgr()
        except FrameError as error:
            return replace(frame, decode_bgr=refusal(str(error)))
        return replace(frame, decode_bgr=lambda: image_bgr)

    with ThreadPoolExecutor(1, "uw_decode") as pool:
        ahead = deque(pool.submit(decode_next) for _ in range(FRAMES_AHEAD))
        while frame := ahead.popleft().result():
            ahead.append(pool.submit(decode_next))
            yield frame
