"""A bag of one or many files, as topics and messages."""

import logging
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import zstandard
from rosbags.serde import SerdeError

from uw_perception.errors import FrameError, InputError
from uw_perception.frames.bags.message_types import deserialize
from uw_perception.frames.bags.storage import Storage, TopicCounts
from uw_perception.frames.folders import bag_kind
from uw_perception.frames.images import natural_order

log = logging.getLogger(__name__)


def bag_files(path: Path) -> list[Path]:
    """The files of a bag, in order; none if `path` is not one."""
    files = {p for p in (path.glob("[!.]*") if path.is_dir() else [path]) if p.is_file()}
    # A recorder that dies while compressing leaves both, and only the plain one is whole.
    files -= {p.with_name(f"{p.name}.zstd") for p in files}
    return sorted(filter(bag_kind, files), key=natural_order)


class BagMessage(NamedTuple):
    """A message as a bag holds it."""

    topic: str
    recorded_ns: int
    message: Any  # or the FrameError that it gave


class Bag:
    """The topics of all its files, with their types and counts, and their messages."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._storages = [Storage(file) for file in bag_files(path)]
        self._reported: set[Path] = set()
        counts: TopicCounts = sum((s.count_messages() for s in self._storages), Counter())
        for storage in self._storages:
            if storage.damage and not counts:
                raise InputError(f"Nothing can be read from {storage.path}: {storage.damage}.")
            self._report(storage)
        self.types = dict(counts.keys())
        self.counts = {topic: count for (topic, _), count in counts.items()}

    def topics_of(self, *type_names: str) -> list[str]:
        return sorted(topic for topic, type_name in self.types.items() if type_name in type_names)

    def read(self, topics: Collection[str]) -> Iterator[BagMessage]:
        """In the order of recording. The topics must be of ROS's standard types, or a camera's."""
        for storage in self._storages:
            for record in storage.records(topics):
                try:
                    message = deserialize(storage.payload(record), record.type_name, record.is_ros1)
                except (
                    SerdeError,
                    zstandard.ZstdError,
                    AssertionError,
                    ValueError,
                    struct.error,
                ) as error:
                    message = FrameError(f"The message is damaged: {error}")
                yield BagMessage(record.topic, record.recorded_ns, message)
            self._report(storage)

    def _report(self, storage: Storage) -> None:
        if storage.damage and storage.path not in self._reported:
            self._reported.add(storage.path)
            log.warning(
                "%s is cut short or damaged (%s). What can be read is used, and the rest is lost.",
                storage.path, storage.damage,
            )  # fmt: skip
