"""A video file, as frames."""

import logging
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

import av
import cv2

from uw_perception.frames.frame import Frame, ToBgr, numbered, refusal
from uw_perception.frames.sources.base import Source, Span
from uw_perception.frames.timing import Timeline
from uw_perception.frames.video.decoder import VideoDecoder
from uw_perception.frames.video.files import (
    VideoFile,
    open_container,
    read_header,
    read_packets,
    to_ns,
)

log = logging.getLogger(__name__)
# More would outrun the detector, and each holds a frame.
MAX_THREADS = 4
MAX_JITTER_NS = 10**8
MAX_HOLES_TOLD = 10
# Some headers only estimate it.
DURATION_TOLERANCE_S = 1.0


def open_video(path: Path, span: Span) -> Source:
    video = read_header(path)
    count = span.frame_count(video.count, video.rate_hz)
    return Source(
        "video", lambda: span.cut(_frames(video, span), 0), count, video.rate_hz, video=video
    )


def _frames(video: VideoFile, span: Span) -> Iterator[Frame]:
    timeline = Timeline(round(1e9 / video.rate_hz))
    first_packet, first_index = _key_frame_before(video, span.start_s) if span.start_s else (0, 0)
    first_ns = None
    for index, (time_ns, to_bgr) in enumerate(_pictures(video, first_packet), first_index):
        if first_ns is None:
            first_ns = 0 if time_ns is None else max(time_ns - video.origin_ns, 0)
        yield Frame(numbered(index), to_bgr, first_ns + timeline.place(time_ns))


def _key_frame_before(video: VideoFile, start_s: float) -> tuple[int, int]:
    """Its number as a packet and as a frame. Seeking would be quicker, but lose the count."""
    found, hidden = (0, 0), 0
    with open_container(video.path) as container:
        stream = container.streams.best("video")
        for number, packet in enumerate(read_packets(container, stream)):
            time_ns = _time_ns(packet, container)
            if time_ns is None or (
                packet.is_keyframe and time_ns > video.origin_ns + start_s * 1e9
            ):
                break
            if packet.is_keyframe and not packet.is_discard:
                found = (number, number - hidden)
            hidden += packet.is_discard
    return found


def _time_ns(packet: Any, container: Any) -> int | None:
    """None in a bare stream, and in an AVI with B-frames, which has only the order of decoding."""
    is_shuffled = container.format.name == "avi" and packet.stream.codec_context.has_b_frames
    is_bare = container.format.flags & av.format.Flags.no_timestamps.value
    return None if is_shuffled or is_bare else to_ns(packet.pts, packet.stream)


def _pictures(video: VideoFile, first_packet: int) -> Iterator[tuple[int | None, ToBgr]]:
    with open_container(video.path) as container:
        stream = container.streams.best("video")
        threads = min(cv2.getNumberOfCPUs(), MAX_THREADS)
        decoder = VideoDecoder[int | None](stream.codec_context, threads)
        packets = islice(_video_packets(video, container, stream), first_packet, None)
        pairs: Iterator[tuple[Any, Any]] = pairwise(chain(packets, [None]))
        for packet, following in pairs:
            time_ns = _time_ns(packet, container)
            # An error in the last packet would take the frames that are held back with it.
            if following is None and packet.is_corrupt:
                yield from (*decoder.flush(), (time_ns, refusal("The video is cut short here.")))
                return
            yield from decoder.decode(packet, time_ns, time_ns)
        yield from decoder.flush()


def _video_packets(video: VideoFile, container: Any, stream: Any) -> Iterator[Any]:
    """Tells of the frames that are missing from the file, as the decoder never sees those."""
    reached_ns = expected_ns = video.origin_ns
    holes = 0
    for packet in read_packets(container):
        end_ns = to_ns((packet.pts or 0) + (packet.duration or 0), packet.stream) or 0
        reached_ns = max(reached_ns, end_ns)
        if packet.stream_index != stream.index:
            continue
        if (time_ns := to_ns(packet.dts, stream)) is not None:
            is_hole = time_ns - expected_ns > MAX_JITTER_NS + 2e9 / video.rate_hz
            holes += is_hole
            if is_hole and holes <= MAX_HOLES_TOLD:
                span_s = [(ns - video.origin_ns) / 1e9 for ns in (expected_ns, time_ns)]
                log.warning("%s has no frames from %.2f s to %.2f s.", video.path, *span_s)
            expected_ns = time_ns + (to_ns(packet.duration, stream) or 0)
        yield packet
    if holes > MAX_HOLES_TOLD:
        log.warning("%s has %d more such holes.", video.path, holes - MAX_HOLES_TOLD)
    duration_s = (container.duration or 0) / av.time_base
    if duration_s > reached_ns / 1e9 + DURATION_TOLERANCE_S:
        log.warning(
            "%s ends after %.1f of its %.1f s; it may be cut short.",
            video.path, reached_ns / 1e9, duration_s,
        )  # fmt: skip
