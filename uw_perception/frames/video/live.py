"""A camera on the network or on V4L2, of which only the newest frame is kept."""

import logging
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

import av

from uw_perception.errors import InputError
from uw_perception.frames.frame import Frame, numbered
from uw_perception.frames.locations import redact
from uw_perception.frames.video import rtp
from uw_perception.frames.video.backlog import Backlog
from uw_perception.frames.video.bitstream import has_key_frame, is_only_headers
from uw_perception.frames.video.decoder import VideoDecoder
from uw_perception.frames.video.files import LENIENT_TAGS, to_ns

log = logging.getLogger(__name__)
RETRY_S, CLOSING_S = 0.1, 0.5
# A sender that is silent for this long is taken to be gone.
SILENCE_S = 3.0
# Stamps follow the sender's steps while those stay this close to the times of arrival.
MAX_LAG_NS = 300_000_000
MAX_DATAGRAM_BYTES = 65_535
# Left to itself, FFmpeg studies a stream for seconds before it gives the first packet.
QUICK_START = {"probesize": "32", "analyzeduration": "1", "fpsprobesize": "0"}
OPTIONS = {
    "rtsp": {"rtsp_flags": "prefer_tcp", "allowed_media_types": "video"},
    # FFmpeg's queue would drop all that a sender sends after it restarts with lower numbers.
    "sdp": {"protocol_whitelist": "file,udp,rtp,srtp", "reorder_queue_size": "0"},
    "v4l2": {},
}
REFUSALS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError)


class LiveCamera:
    """Waits for its sender, and reconnects without limit. `name` is safe to show.

    One thread receives and one decodes, so that no backlog can hide in a socket. Stamps are in
    this machine's clock, with the sender's own steps between them.
    """

    def __init__(self, location: str) -> None:
        self.name, self._location = redact(location), location
        self._listener = rtp.listen(location) if location.lower().startswith("udp://") else None
        if location.lower().endswith(".sdp") and "://" not in location:
            self._location = _checked_sdp(Path(location).expanduser())
        # It outlives a silence, as some cameras send their parameter sets only once.
        self._rtp_decoder = VideoDecoder[int]("h264")
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._backlog = Backlog[tuple[VideoDecoder[int], Any, int]]()
        self._newest: Frame | None = None
        self._fault: Exception | None = None
        self._offset_ns = self._stamp_ns = 0
        self._told = ""
        self._threads = [
            threading.Thread(target=self._guarded, args=(work,), daemon=True)
            for work in (self._receive, self._decode)
        ]
        for thread in self._threads:
            thread.start()

    def newest(self, timeout_s: float) -> Frame | None:
        """A frame that was not given before, or None if none comes in time."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._fault, timeout_s)
            if self._fault:
                raise self._fault
            frame, self._newest = self._newest, None
        return frame

    def close(self) -> None:
        self._closed.set()
        self._backlog.close()
        if self._listener:
            # This wakes the receiver, though it also complains that nothing is connected.
            with self._listener, suppress(OSError):
                self._listener.shutdown(socket.SHUT_RD)
        # Long enough to take leave of an RTSP server, but not to wait out a silent one.
        for thread in self._threads:
            thread.join(CLOSING_S)

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            with self._changed:
                self._fault = error
                self._changed.notify_all()

    def _tell(self, news: str) -> None:
        if news != self._told and not self._closed.is_set():
            log.info("%s: %s.", self.name, news)
        self._told = news

    def _receive(self) -> None:
        self._tell("waiting for the sender")
        while not self._closed.is_set():
            try:
                for decoder, *packet in self._read_rtp() if self._listener else self._read_ffmpeg():
                    if self._closed.is_set():
                        return
                    self._tell("receiving")
                    self._queue(decoder, *packet)
                self._tell("waiting for the sender, as the stream has ended")
            except (av.FFmpegError, OSError) as error:
                # FFmpeg's whole message would hold the URL, and so the password.
                is_silence = isinstance(error, TimeoutError | av.ExitError)
                cause = "nothing arrives" if is_silence else error.strerror
                if isinstance(error, (*REFUSALS, PermissionError)) and not self._stamp_ns:
                    raise InputError(f"{self.name} cannot be opened: {cause}.") from None
                self._tell(f"waiting for the sender ({cause})")
                if is_silence:
                    continue
            self._closed.wait(RETRY_S)

    def _read_rtp(self) -> Iterator[tuple[Any, ...]]:
        assert self._listener
        self._listener.settimeout(SILENCE_S)
        depacketizer, headers = rtp.Depacketizer(), b""
        while not self._closed.is_set():
            for ticks, data in depacketizer.feed(self._listener.recv(MAX_DATAGRAM_BYTES)):
                if is_only_headers(data, "h264"):
                    headers = (headers + data)[-MAX_DATAGRAM_BYTES:]
                    continue
                data, headers = headers + data, b""
                time_ns = ticks * 10**9 // rtp.CLOCK_HZ
                yield self._rtp_decoder, av.Packet(data), has_key_frame(data, "h264"), time_ns

    def _read_ffmpeg(self) -> Iterator[tuple[Any, ...]]:
        is_sdp = self._location.lower().endswith(".sdp")
        form = "rtsp" if "://" in self._location else "sdp" if is_sdp else "v4l2"
        with av.open(
            self._location, format=form, container_options=QUICK_START | OPTIONS[form],
            timeout=SILENCE_S, **LENIENT_TAGS,
        ) as container:  # fmt: skip
            stream = next(iter(container.streams.video), None)
            if stream is None or stream.codec_context is None:
                raise OSError(0, "it offers no video in a known format")
            decoder = VideoDecoder[int](stream.codec_context)
            for packet in container.demux(stream):
                if packet.size:
                    yield decoder, packet, packet.is_keyframe, to_ns(packet.pts, stream)

    def _queue(self, decoder: Any, packet: Any, is_key_frame: bool, time_ns: int | None) -> None:
        now_ns = time.time_ns()
        if time_ns is not None and not 0 <= now_ns - (time_ns + self._offset_ns) <= MAX_LAG_NS:
            self._offset_ns = now_ns - time_ns
        self._stamp_ns = now_ns if time_ns is None else time_ns + self._offset_ns
        self._backlog.put((decoder, packet, self._stamp_ns), is_key_frame)

    def _decode(self) -> None:
        numbers, shown_ns = count(), 0
        for decoder, packet, sent_ns in iter(self._backlog.take, None):
            for stamp_ns, to_bgr in decoder.decode(packet, sent_ns)[-1:]:
                # While the offset settles, a stamp can fall a little behind the last.
                is_behind = 0 <= shown_ns - stamp_ns <= MAX_LAG_NS
                shown_ns = shown_ns + 10**6 if is_behind else stamp_ns
                with self._changed:
                    self._newest = Frame(numbered(next(numbers)), to_bgr, shown_ns)
                    self._changed.notify_all()


def _checked_sdp(path: Path) -> str:
    """A wrong file would otherwise be waited on for ever."""
    if not path.is_file():
        raise InputError(f"{path} does not exist.")
    if b"m=video" not in path.read_bytes():
        raise InputError(f"{path} is not an SDP file with an m=video line.")
    return str(path.resolve())
