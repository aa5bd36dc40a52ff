"""Messages from MCAP and ROS 1 files that lost their index, as in a power cut.

The formats' own libraries refuse such a file, or drop its last chunk whole.
"""

import bz2
import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import lz4.frame
import zstandard

MCAP_MAGIC, ROS1_MAGIC = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n"
MCAP_FOOTER, MCAP_SCHEMA, MCAP_CHANNEL, MCAP_MESSAGE, MCAP_CHUNK = 2, 3, 4, 5, 6
ROS1_MESSAGE, ROS1_CHUNK, ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
# Above the largest frame that we accept; a longer record is a garbled length.
MAX_RECORD_BYTES = 1 << 30
UNPACKERS: dict[bytes, Any] = {
    b"zstd": zstandard.open, b"lz4": lz4.frame.open, b"bz2": bz2.open,
}  # fmt: skip


class Record(NamedTuple):
    topic: str
    type_name: str
    recorded_ns: int
    data: bytes


def _read(stream: IO[bytes], size: int) -> bytes:
    data = stream.read(size) if size <= MAX_RECORD_BYTES else b""
    if len(data) < size:
        raise EOFError("it ends in the middle of a record")
    return data


def _sized(stream: IO[bytes]) -> bytes:
    return _read(stream, int.from_bytes(_read(stream, 4), "little"))


def _unpacked(stream: IO[bytes], size: int, compression: bytes) -> IO[bytes]:
    """A chunk's content, as far as the file has it."""
    packed = io.BytesIO(stream.read(min(size, MAX_RECORD_BYTES)))
    return UNPACKERS[compression](packed) if compression in UNPACKERS else packed


def scan_mcap(path: Path) -> Iterator[Record]:
    types: dict[bytes, str] = {}
    channels: dict[int, tuple[str, str]] = {}

    def records(stream: IO[bytes]) -> Iterator[Record]:
        while first := stream.read(1):
            kind, size = first[0], int.from_bytes(_read(stream, 8), "little")
            if kind in (0, MCAP_FOOTER):
                return
            if kind == MCAP_CHUNK:
                _read(stream, 28)
                compression = _sized(stream)
                size = int.from_bytes(_read(stream, 8), "little")
                yield from records(_unpacked(stream, size, compression))
                continue
            body = io.BytesIO(_read(stream, size))
            if kind == MCAP_SCHEMA:
                schema = body.read(2)
                types[schema] = _sized(body).decode()
            elif kind == MCAP_CHANNEL:
                channel, schema = struct.unpack("<H2s", body.read(4))
                channels[channel] = (_sized(body).decode(), types.get(schema, ""))
            elif kind == MCAP_MESSAGE:
                channel, recorded_ns = struct.unpack("<H4xQ8x", body.read(22))
                yield Record(*channels[channel], recorded_ns, body.read())

    with path.open("rb") as file:
        if file.read(len(MCAP_MAGIC)) != MCAP_MAGIC:
            raise ValueError("it does not begin as an MCAP file does")
        yield from records(file)


def _ros1_fields(header: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(header), {}
    while stream.tell() < len(header):
        name, _, value = _sized(stream).partition(b"=")
        fields[name] = value
    return fields


def scan_ros1(path: Path) -> Iterator[Record]:
    connections: dict[bytes, tuple[str, str]] = {}

    def records(stream: IO[bytes]) -> Iterator[Record]:
        while length := stream.read(4):
            fields = _ros1_fields(_read(stream, int.from_bytes(length, "little")))
            size = int.from_bytes(_read(stream, 4), "little")
            if fields[b"op"] == ROS1_CHUNK:
                # rosbag fills a chunk's size in only on closing it, so zero means "to the end".
                yield from records(_unpacked(stream, size or -1, fields[b"compression"]))
                continue
            body = _read(stream, size)
            if fields[b"op"] == ROS1_CONNECTION:
                type_name = _ros1_fields(body)[b"type"].decode().replace("/", "/msg/")
                connections[fields[b"conn"]] = (fields[b"topic"].decode(), type_name)
            elif fields[b"op"] == ROS1_MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", fields[b"time"])
                yield Record(*connections[fields[b"conn"]], seconds * 10**9 + nanoseconds, body)

    with path.open("rb") as file:
        if file.read(len(ROS1_MAGIC)) != ROS1_MAGIC:
            raise ValueError("it does not begin as a ROS 1 bag does")
        yield from records(file)
