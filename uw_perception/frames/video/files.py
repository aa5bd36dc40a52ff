"""A video file's header and packets."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av

from uw_perception.errors import InputError

DEFAULT_RATE_HZ = 25.0
# Reading this much takes about a second. In a larger file, the header's estimate must do.
MAX_COUNTED_BYTES = 1 << 29
MAX_ERRORS_IN_A_ROW = 10_000
# Cameras write tags in any encoding. From PyAV 19 on, that is no error, and the option is gone.
LENIENT_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__[:2]) < 19 else {}
)


@dataclass(frozen=True)
class VideoFile:
    """What a file says about its video."""

    path: Path
    count: int
    rate_hz: float
    bit_rate: float
    origin_ns: int  # the first frame's time, in the file's own clock
    pixel_aspect: Any
    tags: dict[str, str]


def open_container(path: Path) -> Any:
    # An absolute path cannot be taken for a URL.
    return av.open(str(path.resolve()), **LENIENT_TAGS)


def to_ns(ticks: int | None, stream: Any) -> int | None:
    unit_s = stream.time_base
    return None if ticks is None else ticks * 10**9 * unit_s.numerator // unit_s.denominator


def read_packets(container: Any, *streams: Any) -> Iterator[Any]:
    """Those of all streams, if none is given. Reading goes on behind a damaged stretch."""
    errors = 0
    while errors < MAX_ERRORS_IN_A_ROW:
        try:
            for packet in container.demux(*streams):
                if packet.size:
                    errors = 0
                    yield packet
            return
        except av.FFmpegError:
            errors += 1


def read_header(path: Path) -> VideoFile:
    refusal = f"{path} is not an image, a bag or a video that can be read"
    try:
        container = open_container(path)
    except av.FFmpegError as error:
        raise InputError(f"{refusal}: {error.strerror}.") from error
    with container:
        stream = container.streams.best("video")
        if stream is None or stream.codec_context is None:
            raise InputError(f"{refusal}: it has no video track in a known format.")
        rate_hz = float(stream.average_rate or stream.guessed_rate or DEFAULT_RATE_HZ)
        duration_s, size = (container.duration or 0) / av.time_base, path.stat().st_size
        count = stream.frames
        if not count and duration_s > 0 and size > MAX_COUNTED_BYTES:
            count = round(duration_s * rate_hz)
        elif not count:
            sizes = [packet.size for packet in read_packets(container, stream)]
            count, size = len(sizes), sum(sizes)
        if not count:
            raise InputError(f"{refusal}: it has no frames.")
        return VideoFile(
            path,
            count,
            rate_hz,
            8 * size / (duration_s if duration_s > 0 else count / rate_hz),
            to_ns(stream.start_time, stream) or 0,
            stream.sample_aspect_ratio,
            {key.lower(): value for key, value in container.metadata.items()},
        )
