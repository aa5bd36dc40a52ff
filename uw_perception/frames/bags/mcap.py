"""MCAP files of any profile and layout (mcap.dev/spec), whole, damaged or cut short.

rosbags reads only the ros2 profile, and the format's own library drops a cut chunk whole.
"""

import heapq
import io
import os
import re
import struct
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import count
from typing import IO, NamedTuple

from uw_perception.frames.bags.records import Record, read_exactly, read_sized, unpacked

MAGIC = b"\x89MCAP0\r\n"
FOOTER, SCHEMA, CHANNEL, MESSAGE, CHUNK, STATISTICS = 2, 3, 4, 5, 6, 11
HEAD = struct.Struct("<BQ")  # a record's opcode and length
FOOTER_RECORD = struct.Struct("<BQQ12x8s")  # with the summary's start, and the closing magic
MESSAGE_HEAD = struct.Struct("<H4xQ8x")  # its channel and its time of recording
BLOCK_BYTES = 1 << 20
ROS_ENCODINGS = ("cdr", "ros1")


class _Channel(NamedTuple):
    topic: str
    schema: int
    encoding: str


class _Block(NamedTuple):
    """A chunk, or a run of the records that lie outside chunks."""

    earliest_ns: float
    start: int
    end: int


class McapReader:
    """Faults are raised inside `tolerating`, so that a damaged chunk costs only its messages."""

    def __init__(self, tolerating: Callable[[], AbstractContextManager[None]]) -> None:
        self._tolerating = tolerating
        self._schemas: dict[int, str] = {}
        self._channels: dict[int, _Channel] = {}
        self._stated_counts: dict[int, int] = {}

    def count_messages(self, file: IO[bytes]) -> Counter[tuple[str, str]]:
        """By topic and type. Call it first, as it also finds the channels."""
        counts = self._read_summary(file) or Counter(
            channel for block in self._blocks(file) for channel, *_ in self._messages(file, block)
        )
        by_topic: Counter[tuple[str, str]] = Counter()
        for number, channel in self._channels.items():
            by_topic[channel.topic, self._type_name(channel)] += counts.get(number, 0)
        return +by_topic

    def records(self, file: IO[bytes], topics: Collection[str]) -> Iterator[Record]:
        """By time of recording, which need not be the order in the file."""
        wanted = {
            number: (channel.topic, self._type_name(channel), channel.encoding == "ros1")
            for number, channel in self._channels.items()
            if channel.topic in topics and channel.encoding in ROS_ENCODINGS
        }
        due: list[tuple[int, int, Record]] = []
        order = count()
        for block in sorted(self._blocks(file)):
            while due and due[0][0] <= block.earliest_ns:
                yield heapq.heappop(due)[2]
            for channel, recorded_ns, data in self._messages(file, block):
                if channel in wanted:
                    topic, type_name, is_ros1 = wanted[channel]
                    record = Record(topic, type_name, recorded_ns, data, is_ros1)
                    heapq.heappush(due, (recorded_ns, next(order), record))
        yield from (record for *_, record in sorted(due))

    def _type_name(self, channel: _Channel) -> str:
        name = self._schemas.get(channel.schema, "no schema")
        if channel.encoding not in ROS_ENCODINGS:
            return f"{name} as {channel.encoding}"
        # ROS 1 writes pkg/Type, and IDL pkg::msg::Type.
        return re.sub(r"^(\w+)/(\w+)$", r"\1/msg/\2", name.replace("::", "/"))

    def _read_summary(self, file: IO[bytes]) -> dict[int, int]:
        """Each channel's count, if the summary tells all. It and each of its parts are optional."""
        with suppress(OSError, EOFError, ValueError, OverflowError, struct.error):
            file.seek(-FOOTER_RECORD.size, os.SEEK_END)
            opcode, _, start, magic = FOOTER_RECORD.unpack(file.read())
            if (opcode, magic) == (FOOTER, MAGIC) and start:
                file.seek(start)
                list(self._parse(file))
                schemas = {
                    self._channels[n].schema for n in self._stated_counts if n in self._channels
                }
                if self._channels.keys() >= self._stated_counts.keys() and (
                    self._schemas.keys() | {0} >= schemas
                ):
                    return self._stated_counts
        return {}

    def _blocks(self, file: IO[bytes]) -> list[_Block]:
        """Found by hopping from record to record, which needs no index."""
        blocks: list[_Block] = []
        size, is_run = file.seek(0, os.SEEK_END), False
        with self._tolerating():
            file.seek(0)
            if file.read(len(MAGIC)) != MAGIC:
                raise ValueError("it does not begin as an MCAP file does")
            while True:
                start = file.tell()
                opcode, length = HEAD.unpack(read_exactly(file, HEAD.size))
                if opcode == FOOTER:
                    break
                if not opcode:
                    raise ValueError("it ends in zeros")
                end, earliest_ns = min(start + HEAD.size + length, size), float("inf")
                if opcode == CHUNK:
                    earliest_ns = int.from_bytes(file.read(8), "little")
                elif opcode == MESSAGE:
                    earliest_ns = MESSAGE_HEAD.unpack(read_exactly(file, MESSAGE_HEAD.size))[1]
                if opcode in (SCHEMA, CHANNEL, MESSAGE):
                    if is_run and start - blocks[-1].start < BLOCK_BYTES:
                        run = blocks.pop()
                        start, earliest_ns = run.start, min(run.earliest_ns, earliest_ns)
                    blocks.append(_Block(earliest_ns, start, end))
                elif opcode == CHUNK:
                    blocks.append(_Block(earliest_ns, start, end))
                is_run = opcode in (SCHEMA, CHANNEL, MESSAGE)
                file.seek(end)
        return blocks

    def _messages(self, file: IO[bytes], block: _Block) -> Iterator[tuple[int, int, bytes]]:
        with self._tolerating():
            file.seek(block.start)
            if file.read(HEAD.size)[0] != CHUNK:
                file.seek(block.start)
                yield from self._parse(io.BytesIO(file.read(block.end - block.start)))
                return
            unpacked_size = struct.unpack("<16xQ4x", read_exactly(file, 28))[0]
            compression = read_sized(file)
            size = int.from_bytes(read_exactly(file, 8), "little")
            content = unpacked(file.read(max(min(size, block.end - file.tell()), 0)), compression)
            yield from self._parse(content)
            if content.tell() != unpacked_size:
                raise ValueError("a chunk has not the size that it states")

    def _parse(self, stream: IO[bytes]) -> Iterator[tuple[int, int, bytes]]:
        """Each message's channel, time and data. What the other records say is kept."""
        while (first := stream.read(1)) and first[0] != FOOTER:
            opcode, length = HEAD.unpack(first + read_exactly(stream, HEAD.size - 1))
            if not opcode or (opcode == MESSAGE and length < MESSAGE_HEAD.size):
                raise ValueError("a record is garbled")
            if opcode == MESSAGE:
                channel, recorded_ns = MESSAGE_HEAD.unpack(read_exactly(stream, MESSAGE_HEAD.size))
                yield channel, recorded_ns, read_exactly(stream, length - MESSAGE_HEAD.size)
                continue
            body = io.BytesIO(read_exactly(stream, length))
            if opcode == SCHEMA:
                number = int.from_bytes(body.read(2), "little")
                self._schemas[number] = read_sized(body).decode()
            elif opcode == CHANNEL:
                number, schema = struct.unpack("<HH", body.read(4))
                topic, encoding = read_sized(body).decode(), read_sized(body).decode()
                self._channels[number] = _Channel(topic, schema, encoding)
            elif opcode == STATISTICS:
                body.seek(42)
                self._stated_counts = dict(struct.iter_unpack("<HQ", read_sized(body)))
