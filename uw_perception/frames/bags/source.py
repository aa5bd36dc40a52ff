"""A bag's camera topic, as frames."""

from collections.abc import Iterator
from functools import partial

from uw_perception.common.arrays import Pixels
from uw_perception.errors import FrameError, InputError
from uw_perception.frames.bags.bag import Bag
from uw_perception.frames.encodings import Decoder
from uw_perception.frames.frame import (
    COMPRESSED_TYPE,
    RAW_TYPE,
    Frame,
    Source,
    header_stamp_ns,
    numbered,
)


def open_camera(bag: Bag, topic: str) -> Source:
    def frames() -> Iterator[Frame]:
        decoder = Decoder()
        for index, (recorded_ns, message) in enumerate(bag.messages(topic)):
            if isinstance(message, FrameError):
                yield Frame(numbered(index), partial(_refuse, message), recorded_ns=recorded_ns)
                continue
            header, decode = message.header, partial(decoder.decode_message, message)
            yield Frame(
                numbered(index), decode, header_stamp_ns(header), header.frame_id, recorded_ns
            )

    compressed = bag.types[topic] == COMPRESSED_TYPE
    return Source("bag", frames, bag.counts[topic], compressed=compressed, bag=bag, topic=topic)


def _refuse(error: FrameError) -> Pixels:
    raise error


def is_our_output(topic: str) -> bool:
    return topic.removesuffix("/compressed").endswith(("image_enhanced", "image_annotated"))


def choose_camera(bag: Bag, topic: str | None) -> str:
    cameras = bag.topics_of(RAW_TYPE, COMPRESSED_TYPE)
    if not cameras:
        listed = ", ".join(f"{name} ({kind})" for name, kind in sorted(bag.types.items()))
        raise InputError(f"{bag.path} has no camera topic. It has: {listed or 'no messages'}.")
    if topic:
        matches = [name for name in cameras if name.lstrip("/") == topic.lstrip("/")]
    else:
        # A recording of the running node holds its outputs beside the camera.
        matches = [name for name in cameras if not is_our_output(name)] or cameras
    if len(matches) != 1:
        fault = f"no camera topic {topic}" if topic else "several camera topics"
        raise InputError(
            f"{bag.path} has {fault}. Choose one of {', '.join(cameras)} with --topic "
            "(source_topic:= in a launch)."
        )
    return matches[0]
