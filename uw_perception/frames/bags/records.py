"""A message before it is deserialized, and the parts that MCAP and ROS 1 files are made of."""

import bz2
import io
from typing import IO, Any, NamedTuple

import lz4.frame
import zstandard

# Above the largest frame that we accept; a longer record is a garbled length.
MAX_RECORD_BYTES = 1 << 30
UNPACKERS: dict[bytes, Any] = {
    b"zstd": lambda packed: zstandard.ZstdDecompressor().stream_reader(packed, 1 << 17, True),
    b"lz4": lz4.frame.open,
    b"bz2": bz2.open,
}


class Record(NamedTuple):
    """One serialized message."""

    topic: str
    type_name: str
    recorded_ns: int
    data: bytes
    is_ros1: bool = False


def read_exactly(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size) if size <= MAX_RECORD_BYTES else b""
    if len(data) < size:
        raise EOFError("it ends in the middle of a record")
    return data


def read_sized(stream: IO[bytes]) -> bytes:
    return read_exactly(stream, int.from_bytes(read_exactly(stream, 4), "little"))


def unpacked(packed: bytes, compression: bytes) -> IO[bytes]:
    """A chunk's content, as a stream, so that a chunk that is cut short gives what it has."""
    if compression in (b"", b"none"):
        return io.BytesIO(packed)
    if compression not in UNPACKERS:
        raise ValueError(f"the compression {compression[:20]!r} is not known")
    stream: IO[bytes] = UNPACKERS[compression](io.BytesIO(packed))
    return stream
