"""A frame as every source hands it over."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.errors import FrameError

# Above the 61 megapixels of the largest stills cameras that survey vehicles carry.
MAX_PIXELS = 80_000_000
MAX_SIDE_PX = 16_384
ToBgr = Callable[[], Pixels]


@dataclass(frozen=True)
class Frame:
    """One picture of a source, with its names and times."""

    name: str  # unique in its source; a relative path
    # Decoding waits for this call, so that a bad frame raises FrameError and the source goes on.
    decode_bgr: ToBgr
    stamp_ns: int | None = None  # the header's, or the time into a video; None for a still
    frame_id: str = "camera"
    recorded_ns: int | None = None  # when a bag's recorder received it
    retimed_ns: int | None = None  # in a bag: the stamp, mended where it is faulty

    @property
    def time_ns(self) -> int | None:
        """The best clock for this frame."""
        return self.stamp_ns if self.retimed_ns is None else self.retimed_ns

    @property
    def time_s(self) -> float | None:
        return None if self.time_ns is None else self.time_ns / 1e9


def refusal(cause: str) -> ToBgr:
    """The `decode_bgr` of a frame that is already known to be lost."""

    def refuse() -> Pixels:
        raise FrameError(cause)

    return refuse


def numbered(index: int) -> str:
    """The name of a stream's frame."""
    return f"{index:06d}"


def header_stamp_ns(header: Any) -> int:
    return int(header.stamp.sec * 10**9 + header.stamp.nanosec)


def check_pixels(image_bgr: object) -> None:
    expected = "A frame must be a uint8 array of height × width × 3 (BGR)"
    if not isinstance(image_bgr, np.ndarray):
        raise FrameError(f"{expected}, not {type(image_bgr).__name__}.")
    if image_bgr.dtype != np.uint8 or image_bgr.shape[2:] != (3,):
        raise FrameError(f"{expected}, not {image_bgr.dtype} of shape {image_bgr.shape}.")
    check_size(image_bgr.shape[1], image_bgr.shape[0])


def check_size(width: int, height: int) -> None:
    if width < 1 or height < 1:
        raise FrameError(f"The frame is empty: {width}×{height} pixels.")
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE_PX:
        raise FrameError(
            f"The frame is {width}×{height}, over the limit of {MAX_SIDE_PX} pixels a side "
            f"and {MAX_PIXELS // 10**6} megapixels."
        )
