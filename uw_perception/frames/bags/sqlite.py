"""rosbag2's SQLite files, whole or cut short."""

import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import IO

from uw_perception.frames.bags.records import Record

# From "Database File Format" at sqlite.org.
TABLE_LEAF = 13
INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}
SERIAL_ONE, SERIAL_BLOB = 9, 12


def _connect(path: Path) -> "closing[sqlite3.Connection]":
    # A recorder that died leaves its last messages in a log, which "immutable" would not read.
    logged = path.with_name(f"{path.name}-wal").exists()
    uri = f"{path.resolve().as_uri()}?{'mode=ro' if logged else 'immutable=1'}"
    return closing(sqlite3.connect(uri, uri=True))


def _topics(database: sqlite3.Connection) -> dict[int, tuple[str, str]]:
    rows = database.execute("SELECT id, name, type FROM topics")
    return {topic_id: (str(name), str(type_name)) for topic_id, name, type_name in rows}


def count_sqlite(path: Path) -> Counter[tuple[str, str]]:
    with _connect(path) as database:
        topics = _topics(database)
        return Counter(topics[row[0]] for row in database.execute("SELECT topic_id FROM messages"))


def read_sqlite(path: Path, wanted: Collection[str]) -> Iterator[Record]:
    with _connect(path) as database:
        topics = {i: topic for i, topic in _topics(database).items() if topic[0] in wanted}
        query = "SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({}) ORDER BY id"
        rows = database.execute(query.format(",".join("?" * len(topics))), list(topics))
        for topic_id, recorded_ns, data in rows:
            yield Record(*topics[topic_id], int(recorded_ns), bytes(data))


def scan_sqlite(path: Path) -> Iterator[Record]:
    """Rows straight from the pages. SQLite finds none if the top of their tree was cut off."""
    with _connect(path) as database:
        # With this, SQLite opens a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        topics, (page_size,) = _topics(database), database.execute("PRAGMA page_size").fetchone()
    with path.open("rb") as file:
        cells = []
        for start in range(page_size, path.stat().st_size, page_size):
            page = _read_at(file, start, page_size)
            with suppress(IndexError, struct.error):
                count = int.from_bytes(page[3:5], "big") if page[0] == TABLE_LEAF else 0
                for at in struct.unpack_from(f">{count}H", page, 8):
                    row_id = _varint(page, _varint(page, at)[1])[0]
                    cells.append((row_id, start + at))
        for _, position in sorted(cells):
            # Rows of other tables, and those whose end is lost, fail here.
            with suppress(LookupError, ValueError):
                topic_id, recorded_ns, data = _message(_payload(file, position, page_size))
                yield Record(*topics[topic_id], recorded_ns, data)


def _read_at(file: IO[bytes], position: int, size: int) -> bytes:
    file.seek(position)
    return file.read(size)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """The value, and where it ends."""
    value = 0
    while data[at] & 0x80:
        value, at = value << 7 | data[at] & 0x7F, at + 1
    return value << 7 | data[at], at + 1


def _payload(file: IO[bytes], position: int, page_size: int) -> bytes:
    cell = _read_at(file, position, page_size)
    size, at = _varint(cell, 0)
    at = _varint(cell, at)[1]
    most, least = page_size - 35, (page_size - 12) * 32 // 255 - 23
    local = size if size <= most else least + (size - least) % (page_size - 4)
    local = local if local <= most else least
    payload, link, seen = bytearray(cell[at : at + local]), cell[at + local :][:4], set()
    while len(payload) < size:
        number = int.from_bytes(link, "big")
        if not number or number in seen:
            raise ValueError("the row is cut short")
        seen.add(number)
        page = _read_at(file, (number - 1) * page_size, page_size)
        link = page[:4]
        payload += page[4:]
    return bytes(payload[:size])


def _message(payload: bytes) -> tuple[int, int, bytes]:
    """A row of id (stored as null), topic id, time and data."""
    (header_end, at), serials = _varint(payload, 0), []
    while at < header_end:
        serial, at = _varint(payload, at)
        serials.append(serial)
    row_id, *integers, blob = serials
    if row_id or blob < SERIAL_BLOB or blob % 2:
        raise ValueError("the row is not a message")
    values = []
    for serial in integers:
        end = at + INTEGER_BYTES[serial]
        values.append(int.from_bytes(payload[at:end], "big") + (serial == SERIAL_ONE))
        at = end
    topic_id, recorded_ns = values
    return topic_id, recorded_ns, payload[at:]
