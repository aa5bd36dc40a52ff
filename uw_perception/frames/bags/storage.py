"""One file of a bag. `metadata.yaml` is never read: after a crash it is missing or stale."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import zstandard
from rosbags import rosbag1, rosbag2

from uw_perception.frames.bags.salvage import Record, scan_mcap, scan_ros1
from uw_perception.frames.bags.sqlite import count_sqlite, read_sqlite, scan_sqlite

KINDS = {".mcap": "mcap", ".db3": "sqlite", ".bag": "ros1", ".bag.active": "ros1"}
SCANNERS = {"mcap": scan_mcap, "sqlite": scan_sqlite, "ros1": scan_ros1}
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
TopicCounts = Counter[tuple[str, str]]


def storage_kind(path: Path) -> str:
    name = path.name.lower().removesuffix(".zstd")
    return next((kind for suffix, kind in KINDS.items() if name.endswith(suffix)), "")


class Storage:
    """Reads all that can be read. `damage` says what, if anything, was found wrong so far."""

    def __init__(self, path: Path) -> None:
        self.path, self.kind = path, storage_kind(path)
        self.damage: str | None = None

    def count_messages(self) -> TopicCounts:
        """By topic and type."""
        counts: TopicCounts = Counter()
        with self._plain_file() as path:
            with self._tolerating_damage():
                if self.kind == "sqlite":
                    return count_sqlite(path)
                with self._indexed(path) as reader:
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
            if self.damage:
                yield from (r for r in SCANNERS[self.kind](path) if r.topic in topics)
            elif self.kind == "sqlite":
                yield from read_sqlite(path, topics)
            else:
                with self._indexed(path) as reader:
                    yield from _by_index(reader, topics)

    def payload(self, record: Record) -> bytes:
        """rosbag2 may compress each message; plain CDR starts with a zero byte."""
        if self.kind != "ros1" and record.data[:4] == ZSTD_MAGIC:
            return bytes(zstandard.ZstdDecompressor().decompressobj().decompress(record.data))
        return record.data

    def _indexed(self, path: Path) -> Any:
        return (rosbag1.Reader if self.kind == "ros1" else rosbag2.Reader)(path)

    @contextmanager
    def _tolerating_damage(self) -> Iterator[None]:
        try:
            yield
        # Garbled bytes surface as almost any error, in three readers and three decompressors.
        except Exception as error:
            self.damage = str(error).rstrip(".") or type(error).__name__

    @contextmanager
    def _plain_file(self) -> Iterator[Path]:
        """The file, uncompressed and under the suffix by which rosbags knows it."""
        suffix = self.path.suffix
        if suffix.lower() != ".zstd" and (self.kind != "mcap" or suffix == ".mcap"):
            yield self.path
            return
        with tempfile.TemporaryDirectory() as folder:
            plain = Path(folder, f"bag.{self.kind}")
            if suffix.lower() == ".zstd":
                with (
                    plain.open("wb") as target,
                    zstandard.open(self.path) as packed,
                    suppress(zstandard.ZstdError),
                ):
                    shutil.copyfileobj(packed, target)
            else:
                plain.symlink_to(self.path.resolve())
            yield plain


def _by_index(reader: Any, topics: Collection[str]) -> Iterator[Record]:
    wanted = [connection for connection in reader.connections if connection.topic in topics]
    # An empty filter would mean every topic.
    for connection, recorded_ns, data in reader.messages(wanted) if wanted else ():
        yield Record(connection.topic, connection.msgtype, recorded_ns, data)
