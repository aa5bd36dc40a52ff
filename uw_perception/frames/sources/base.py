"""What every kind of input has in common."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from uw_perception.frames.frame import Frame

if TYPE_CHECKING:
    from uw_perception.frames.bags.bag import Bag
    from uw_perception.frames.video.files import VideoFile


@dataclass(frozen=True)
class Source:
    """An input that is open, and what is known about it."""

    kind: str  # "frames", "video" or "bag": the output that is like this input
    frames: Callable[[], Iterator[Frame]]  # each call starts from the beginning
    count: int | None
    rate_hz: float | None = None
    bag: "Bag | None" = None  # for what else it holds
    topic: str | None = None
    video: "VideoFile | None" = None  # for its sound and tags
    is_live: bool = False


class Span(NamedTuple):
    """A part of an input, in seconds from its first frame. It does not include its end."""

    start_s: float = 0.0
    end_s: float = math.inf

    def cut(self, frames: Iterable[Frame], origin_ns: int | None = None) -> Iterator[Frame]:
        for frame in frames:
            # A bag is cut by its own clock, as its players show it.
            time_ns = frame.recorded_ns or frame.stamp_ns or 0
            origin_ns = time_ns if origin_ns is None else origin_ns
            time_s = max(time_ns - origin_ns, 0) / 1e9
            if time_s >= self.end_s:
                return
            if time_s >= self.start_s:
                yield frame

    def frame_count(self, whole: int, rate_hz: float) -> int:
        """How many frames of an input at an even rate it holds."""
        return max(round(min(whole, self.end_s * rate_hz) - self.start_s * rate_hz), 0)


WHOLE = Span()
