"""Camera frames from MCAP, SQLite and ROS 1 bags, with no ROS installed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import apsw
from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_typestore

from uw_perception.arrays import Pixels
from uw_perception.errors import FrameError, InputError
from uw_perception.frames.encodings import Decoder
from uw_perception.frames.frame import COMPRESSED_TYPE, RAW_TYPE, Frame, Source, header_stamp_ns
from uw_perception.frames.images import natural_order

BAG_SUFFIXES = (".mcap", ".db3", ".bag")


def bag_files(path: Path) -> list[Path]:
    """What to open, in order, if `path` is a bag; otherwise nothing."""
    if not path.is_dir():
        return [path] if path.suffix.lower() in BAG_SUFFIXES else []
    parts = [
        p for p in path.glob("[!.]*") if p.name.lower().removesuffix(".zstd").endswith(BAG_SUFFIXES)
    ]
    return (
        [path] if parts and (path / "metadata.yaml").is_file() else sorted(parts, key=natural_order)
    )


def open_bag(path: Path, files: Sequence[Path], topic: str | None) -> Source:
    connections = []
    for file in files:
        with _reader(file) as reader:
            connections += reader.connections
    topic = _choose_topic(path, connections, topic)
    chosen = [c for c in connections if c.topic == topic]

    def frames() -> Iterator[Frame]:
        decoder = Decoder()
        for index, (recorded_ns, message) in enumerate(_messages(files, topic)):
            name = f"{index:06d}"
            if isinstance(message, Exception):
                yield Frame(name, partial(_refuse, message), recorded_ns=recorded_ns)
                continue
            header = message.header
            decode = partial(decoder.decode_message, message)
            yield Frame(name, decode, header_stamp_ns(header), header.frame_id, recorded_ns)

    count = sum(c.msgcount for c in chosen)
    return Source("bag", frames, count, compressed=chosen[0].msgtype == COMPRESSED_TYPE)


def _refuse(error: Exception) -> Pixels:
    raise FrameError(f"The message is damaged: {error}")


def _is_ros1(file: Path) -> bool:
    return file.is_file() and file.suffix.lower() == ".bag"


@contextmanager
def _reader(file: Path) -> Iterator[Any]:
    try:
        with (rosbag1.Reader if _is_ros1(file) else rosbag2.Reader)(file) as reader:
            yield reader
    except (rosbag1.ReaderError, rosbag2.ReaderError, apsw.Error) as error:
        raise InputError(f"The bag {file} is damaged or cut short: {error}") from error


def _messages(files: Sequence[Path], topic: str) -> Iterator[tuple[int, Any]]:
    """Each message, or the error that it gave, with the time of its recording."""
    for file in files:
        # The image types are the same in every release, so the bag's own texts are not needed.
        if _is_ros1(file):
            deserialize = get_typestore(Stores.ROS1_NOETIC).deserialize_ros1
        else:
            deserialize = get_typestore(Stores.ROS2_HUMBLE).deserialize_cdr
        with _reader(file) as reader:
            # An empty filter would mean every topic.
            wanted = [c for c in reader.connections if c.topic == topic]
            for connection, recorded_ns, data in reader.messages(wanted) if wanted else ():
                try:
                    message = deserialize(data, connection.msgtype)
                except SerdeError as error:
                    message = error
                yield recorded_ns, message


def _choose_topic(path: Path, connections: Sequence[Any], topic: str | None) -> str:
    types = {c.topic: c.msgtype for c in connections if c.msgcount}
    cameras = sorted(name for name, kind in types.items() if kind in (RAW_TYPE, COMPRESSED_TYPE))
    if not cameras:
        listed = ", ".join(f"{name} ({kind})" for name, kind in sorted(types.items()))
        raise InputError(f"{path} has no camera topic. It has: {listed or 'no messages'}.")
    matches = [name for name in cameras if not topic or name.lstrip("/") == topic.lstrip("/")]
    if len(matches) != 1:
        fault = f"no camera topic {topic}" if topic else "several camera topics"
        raise InputError(
            f"{path} has {fault}. Choose one of {', '.join(cameras)} with --topic "
            "(source_topic:= in a launch)."
        )
    return str(matches[0])
