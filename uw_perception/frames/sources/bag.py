"""A bag's camera topic, as frames."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from uw_perception.errors import FrameError, InputError
from uw_perception.frames.bags.bag import Bag
from uw_perception.frames.encodings import DEPTH_ENCODINGS
from uw_perception.frames.frame import Frame, numbered, refusal
from uw_perception.frames.messages import CAMERA_TYPES, MessageDecoder
from uw_perception.frames.sources.base import WHOLE, Source, Span
from uw_perception.frames.timing import Retimer


def open_camera(bag: Bag, topic: str, significant_bits: int = 0, span: Span = WHOLE) -> Source:
    def frames() -> Iterator[Frame]:
        retimer = Retimer()
        for index, frame in enumerate(_decode(bag, topic, MessageDecoder(significant_bits))):
            yield from retimer.retime(replace(frame, name=numbered(index)))
        yield from retimer.flush()

    count = bag.counts[topic] if span == WHOLE else None
    return Source("bag", lambda: span.cut(frames()), count, bag=bag, topic=topic)


def _decode(bag: Bag, topic: str, decoder: MessageDecoder) -> Iterator[Frame]:
    # B-frames come out in another order than they were recorded in, but the times must rise.
    times_ns: deque[int] = deque()
    for _, recorded_ns, message in bag.read([topic]):
        if isinstance(message, FrameError):
            yield Frame("", refusal(str(message)), recorded_ns=recorded_ns)
            continue
        times_ns.append(recorded_ns)
        for frame in decoder.decode(message):
            yield replace(frame, recorded_ns=times_ns.popleft())
        while len(times_ns) > decoder.waiting:
            times_ns.popleft()
    for frame in decoder.flush():
        yield replace(frame, recorded_ns=times_ns.popleft())


def is_our_output(topic: str) -> bool:
    return not {"image_enhanced", "image_annotated"}.isdisjoint(topic.split("/")[-2:])


def _is_depth(bag: Bag, topic: str) -> bool:
    first = next((each.message for each in bag.read([topic])), None)
    text = getattr(first, "encoding", None) or getattr(first, "format", "")
    return text.lower().partition(";")[0].strip() in DEPTH_ENCODINGS


def choose_camera(bag: Bag, topic: str | None) -> str:
    cameras = bag.topics_of(*CAMERA_TYPES)
    if not cameras:
        listed = ", ".join(f"{name} ({kind})" for name, kind in sorted(bag.types.items()))
        raise InputError(f"{bag.path} has no camera topic. It has: {listed or 'no messages'}.")
    if topic:
        matches = [name for name in cameras if name.lstrip("/") == topic.lstrip("/")]
    else:
        # A recording of the running node holds its outputs beside the camera.
        matches = [name for name in cameras if not is_our_output(name)] or cameras
        if len(matches) > 1:
            matches = [name for name in matches if not _is_depth(bag, name)] or matches
    if len(matches) != 1:
        fault = f"no camera topic {topic}" if topic else "several camera topics"
        raise InputError(
            f"{bag.path} has {fault}. Choose one of {', '.join(cameras)} with --topic "
            "(source_topic:= in a launch)."
        )
    return matches[0]
