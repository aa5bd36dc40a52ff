"""One file of a bag. `metadata.yaml` is never read: after a crash it is missing or stale."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import zstandard
from rosbags import rosbag1

from uw_perception.frames.bags.mcap import McapReader
from uw_perception.frames.bags.records import Record
from uw_perception.frames.bags.ros1 import scan_ros1
from uw_perception.frames.bags.sqlite import count_sqlite, read_sqlite, scan_sqlite
from uw_perception.frames.folders import bag_kind

SCANNERS = {"sqlite": scan_sqlite, "ros1": scan_ros1}
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
TopicCounts = Counter[tuple[str, str]]


class Storage:
    """Reads all that can be read. `damage` says what, if anything, was found wrong so far."""

    def __init__(self, path: Path) -> None:
        self.path, self.kind = path, bag_kind(path)
        self.damage: str | None = None

    def count_messages(self) -> TopicCounts:
        """By topic and type."""
        counts: TopicCounts = Counter()
        with self._plain_file() as path:
            if self.kind == "mcap":
                with path.open("rb") as file:
                    self._mcap = McapReader(self._tolerating_damage)
                    return self._mcap.count_messages(file)
            with self._tolerating_damage():
                if self.kind == "sqlite":
                    return count_sqlite(path)
                with rosbag1.Reader(path) as reader:
                    for connection in reader.connections:
                        counts[connection.topic, connection.msgtype] += connection.msgcount
                return +counts
            counts.clear()
            with self._tolerating_damage():
                for record in SCANNERS[self.kind](path):
                    counts[record.topic, record.type_name] += 1
        return counts

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        """Call `count_messages` first: it finds out whether the index can be used."""
        with self._plain_file() as path, self._tolerating_damage():
            if self.kind == "mcap":
                with path.open("rb") as file:
                    yield from self._mcap.records(file, topics)
            elif self.damage:
                yield from (r for r in SCANNERS[self.kind](path) if r.topic in topics)
            elif self.kind == "sqlite":
                yield from read_sqlite(path, topics)
            else:
                with rosbag1.Reader(path) as reader:
                    yield from _by_index(reader, topics)

    def payload(self, record: Record) -> bytes:
        """rosbag2 may compress each message; plain CDR starts with a zero byte."""
        if not record.is_ros1 and record.data[:4] == ZSTD_MAGIC:
            return bytes(zstandard.ZstdDecompressor().decompressobj().decompress(record.data))
        return record.data

    @contextmanager
    def _tolerating_damage(self) -> Iterator[None]:
        try:
            yield
        # Garbled bytes surface as almost any error, in three readers and three decompressors.
        except Exception as error:
            self.damage = self.damage or str(error).rstrip(".") or type(error).__name__

    @contextmanager
    def _plain_file(self) -> Iterator[Path]:
        if self.path.suffix.lower() != ".zstd":
            yield self.path
            return
        with tempfile.NamedTemporaryFile() as plain:
            with zstandard.open(self.path) as packed, suppress(zstandard.ZstdError):
                shutil.copyfileobj(packed, plain)
            plain.flush()
            yield Path(plain.name)


def _by_index(reader: rosbag1.Reader, topics: Collection[str]) -> Iterator[Record]:
    wanted = [connection for connection in reader.connections if connection.topic in topics]
    # An empty filter would mean every topic.
    for connection, recorded_ns, data in reader.messages(wanted) if wanted else ():
        yield Record(connection.topic, connection.msgtype, recorded_ns, data, is_ros1=True)
