"""Messages from a ROS 1 bag that lost its index, as in a power cut, which rosbags refuses."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from uw_perception.frames.bags.records import (
    MAX_RECORD_BYTES,
    Record,
    read_exactly,
    read_sized,
    unpacked,
)

MAGIC = b"#ROSBAG V2.0\n"
MESSAGE, CHUNK, CONNECTION = b"\x02", b"\x05", b"\x07"


def _fields(header: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(header), {}
    while stream.tell() < len(header):
        name, _, value = read_sized(stream).partition(b"=")
        fields[name] = value
    return fields


def scan_ros1(path: Path) -> Iterator[Record]:
    connections: dict[bytes, tuple[str, str]] = {}

    def records(stream: IO[bytes]) -> Iterator[Record]:
        while length := stream.read(4):
            fields = _fields(read_exactly(stream, int.from_bytes(length, "little")))
            size = int.from_bytes(read_exactly(stream, 4), "little")
            if fields[b"op"] == CHUNK:
                # rosbag fills a chunk's size in only on closing it, so zero means "to the end".
                packed = stream.read(min(size or MAX_RECORD_BYTES, MAX_RECORD_BYTES))
                yield from records(unpacked(packed, fields[b"compression"]))
                continue
            body = read_exactly(stream, size)
            if fields[b"op"] == CONNECTION:
                type_name = _fields(body)[b"type"].decode().replace("/", "/msg/")
                connections[fields[b"conn"]] = (fields[b"topic"].decode(), type_name)
            elif fields[b"op"] == MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", fields[b"time"])
                recorded_ns = seconds * 10**9 + nanoseconds
                yield Record(*connections[fields[b"conn"]], recorded_ns, body, is_ros1=True)

    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise ValueError("it does not begin as a ROS 1 bag does")
        yield from records(file)
