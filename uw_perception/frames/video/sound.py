"""A video file's sound track, carried over into an MP4."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from uw_perception.frames.timing import MAX_SWAP_NS
from uw_perception.frames.video.files import open_container, read_packets, to_ns

log = logging.getLogger(__name__)
AAC_RATES_HZ = (8000, 16_000, 22_050, 32_000, 44_100, 48_000, 96_000)
AAC_BITS_PER_CHANNEL = 96_000
NANOSECOND = Fraction(1, 10**9)


class SoundTrack:
    """AAC is copied. Browsers play little else in an MP4, so all else becomes AAC."""

    def __init__(self, path: Path, index: int, output: Any, origin_ns: int) -> None:
        """`origin_ns` is the input's time at which the output begins."""
        self._input, self._output = open_container(path), output
        stream = self._input.streams.audio[index]
        context = stream.codec_context
        # AAC from a transport stream has its settings in each packet, and none for the header.
        self._is_copied = context.name == "aac" and bool(context.extradata)
        if self._is_copied:
            self._stream = output.add_stream_from_template(stream)
        else:
            rate_hz = context.sample_rate if context.sample_rate in AAC_RATES_HZ else 48_000
            layout = "mono" if context.channels == 1 else "stereo"
            self._stream = output.add_stream("aac", rate_hz, layout=layout)
            self._stream.codec_context.bit_rate = AAC_BITS_PER_CHANNEL * min(context.channels, 2)
        self._packets = self._retimed(stream, origin_ns)
        self._next = next(self._packets, None)
        self._written_ns = -1

    def copy_until(self, time_ns: int) -> None:
        while self._next and self._next[0] < time_ns:
            (at_ns, packet), self._next = self._next, next(self._packets, None)
            if self._is_copied:
                packet.stream = self._stream
                self._mux([packet])
                continue
            sounds = []
            with suppress(av.FFmpegError):
                sounds = packet.decode()
            for sound in sounds:
                sound.pts, sound.time_base = at_ns, NANOSECOND
                at_ns += sound.samples * 10**9 // sound.sample_rate
                self._mux(self._encode(sound))

    def close(self) -> None:
        with self._input:
            if not self._is_copied and self._written_ns >= 0:
                self._mux(self._encode(None))

    def _encode(self, sound: Any) -> list[Any]:
        try:
            return list(self._stream.encode(sound))
        # Damage can make one packet seem to have another rate or layout.
        except ValueError:
            return []

    def _retimed(self, stream: Any, origin_ns: int) -> Iterator[tuple[int, Any]]:
        expected_ns = None
        for packet in read_packets(self._input, stream):
            if (time_ns := to_ns(packet.pts, stream)) is None:
                continue
            # Recordings that were joined begin their times again.
            if expected_ns is not None and time_ns - origin_ns < expected_ns - MAX_SWAP_NS:
                origin_ns = time_ns - expected_ns
            time_ns -= origin_ns
            expected_ns = time_ns + (to_ns(packet.duration, stream) or 0)
            if time_ns >= 0:
                packet.pts = packet.dts = round(time_ns / 1e9 / float(stream.time_base))
                yield time_ns, packet

    def _mux(self, packets: list[Any]) -> None:
        for packet in packets:
            if (time_ns := to_ns(packet.pts, packet) or 0) > self._written_ns:
                self._written_ns = time_ns
                self._output.mux(packet)


def open_sound_tracks(path: Path, output: Any, origin_ns: int) -> list[SoundTrack]:
    with open_container(path) as container:
        contexts = [stream.codec_context for stream in container.streams.audio]
    usable = [i for i, each in enumerate(contexts) if each and each.sample_rate and each.channels]
    if len(usable) < len(contexts):
        log.warning("A sound track of %s cannot be decoded, and is left out.", path)
    return [SoundTrack(path, index, output, origin_ns) for index in usable]
