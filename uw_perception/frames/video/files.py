"""A video file's header and packets."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from pathlib import Path
from statistics import median
from typing import Any

import av

from uw_perception.errors import InputError

# A header that says more gives its clock's rate, not the camera's.
DEFAULT_RATE_HZ, MAX_RATE_HZ = 25.0, 1000.0
FIRST_PACKETS = 16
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
    bits_per_frame: float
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
        # FFmpeg would draw a text file as a terminal does.
        if stream is None or stream.codec_context is None or container.format.name == "tty":
            raise InputError(f"{refusal}: it has no video track in a known format.")
        # The header's start and rate are wrong if the video begins long after the sound.
        packets = read_packets(container, stream)
        first = list(islice(packets, FIRST_PACKETS))
        if not first:
            raise InputError(f"{refusal}: it has no frames.")
        shown = (to_ns(packet.pts, stream) for packet in first if not packet.is_discard)
        times_ns = sorted({time_ns for time_ns in shown if time_ns is not None})
        rate_hz = float(stream.average_rate or 0)
        if not 0 < rate_hz < MAX_RATE_HZ:
            steps_ns = [later - earlier for earlier, later in pairwise(times_ns)]
            rate_hz = 1e9 / median(steps_ns) if steps_ns else DEFAULT_RATE_HZ
        count, size = stream.frames, path.stat().st_size
        if not count and size > MAX_COUNTED_BYTES:
            count = round(max(container.duration or 0, 0) / av.time_base * rate_hz)
        if not count:
            sizes = [packet.size for packet in chain(first, packets)]
            count, size = len(sizes), sum(sizes)
        tags = {key.lower(): value for key, value in container.metadata.items()}
        origin_ns, aspect = times_ns[0] if times_ns else 0, stream.sample_aspect_ratio
        return VideoFile(path, count, rate_hz, 8 * size / count, origin_ns, aspect, tags)
