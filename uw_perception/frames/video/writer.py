"""An H.264 MP4 in which each frame has its own time, and which survives a power cut."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime, timedelta
from fractions import Fraction
from pathlib import Path
from typing import Any

import av

from uw_perception.common.arrays import Pixels
from uw_perception.errors import InputError
from uw_perception.frames.timing import Timeline
from uw_perception.frames.video.encoder import describe_pictures, even_size_wh, to_picture
from uw_perception.frames.video.files import VideoFile
from uw_perception.frames.video.sound import SoundTrack, open_sound_tracks

STILL_RATE_HZ = 10.0
CLOCK_HZ = 90_000
KEY_FRAME_INTERVAL = 60
SYNC_INTERVAL_S = 0.5
# Written in fragments, each playable once it is on disk, and made a plain MP4 at the end.
MUXING = {
    "movflags": "hybrid_fragmented+delay_moov+default_base_moof", "frag_duration": "500000",
    "flush_packets": "1", "max_interleave_delta": "1000000",
}  # fmt: skip
# force-cfr gives each frame the same share of bits, however long it lasts; the times are kept.
# subme finds motion by parts of a pixel, which gains 5 dB on a reef for a fifth more time.
ENCODING = {"preset": "ultrafast", "crf": "21", "x264-params": "force-cfr=1:subme=1"}
# This preset needs more bits than a camera does for the same picture.
MAX_GROWTH = 1.65
# The bounds of the bit rate, for an input that is squeezed very hard and for one that is no file.
MIN_BITS_PER_PIXEL, DEFAULT_BITS_PER_PIXEL, DEFAULT_RATE_HZ = 0.06, 0.3, 30.0
APPLE_LOCATION_TAG = "com.apple.quicktime.location.iso6709"


class VideoWriter:
    """A video has one size, so frames of another size than the first are scaled to it.

    With `original`, the frames' times are those that it gave, and its sound and tags are kept.
    """

    def __init__(
        self, path: Path, rate_hz: float | None = None, original: VideoFile | None = None
    ) -> None:
        self._path, self._rate_hz, self._original = path, rate_hz, original
        self._step_ns = round(1e9 / (rate_hz or STILL_RATE_HZ))
        self._timeline = Timeline(self._step_ns)
        self._placed_ns: int | None = None
        self._open_parts = ExitStack()
        self._sounds: list[SoundTrack] = []
        self._synced_at_s = time.monotonic()
        self._has_failed = False

    def write(self, image_bgr: Pixels, time_ns: int | None) -> None:
        if self._has_failed:
            return
        with self._naming_the_file():
            placed_ns = self._timeline.place(time_ns)
            if self._placed_ns is None:
                self._open(even_size_wh(image_bgr), time_ns or 0)
            elif not self._rate_hz:
                self._step_ns = placed_ns - self._placed_ns
            self._placed_ns = placed_ns
            for sound in self._sounds:
                sound.copy_until(placed_ns)
            picture = to_picture(image_bgr, self._size_wh)
            picture.pts = round(placed_ns * CLOCK_HZ / 1e9)
            self._encode(picture)
            if time.monotonic() - self._synced_at_s > SYNC_INTERVAL_S:
                os.fdatasync(self._file.fileno())
                self._synced_at_s = time.monotonic()

    def close(self) -> None:
        with self._naming_the_file(), self._open_parts:
            if self._placed_ns is not None and not self._has_failed:
                self._encode(None)
                for sound in self._sounds:
                    sound.copy_until(self._placed_ns + self._step_ns)

    def _open(self, size_wh: tuple[int, int], start_ns: int) -> None:
        original, enter = self._original, self._open_parts.enter_context
        self._size_wh = size_wh
        self._file = enter(self._path.open("wb"))
        self._output = enter(av.open(self._file, "w", "mp4", container_options=MUXING))
        rate_hz = self._rate_hz or DEFAULT_RATE_HZ
        pixels_per_s = size_wh[0] * size_wh[1] * rate_hz
        bit_rate = DEFAULT_BITS_PER_PIXEL * pixels_per_s
        if original:
            grown = MAX_GROWTH * original.bits_per_frame * rate_hz
            bit_rate = max(grown, MIN_BITS_PER_PIXEL * pixels_per_s)
        limit = round(min(max(bit_rate, 1e5), 1e9))
        self._stream: Any = self._output.add_stream(
            "libx264",
            Fraction(rate_hz).limit_denominator(1001),
            ENCODING | {"maxrate": str(limit), "bufsize": str(limit // 2)},
            time_base=Fraction(1, CLOCK_HZ),
        )
        context = self._stream.codec_context
        describe_pictures(context, size_wh)
        context.gop_size, context.thread_type = KEY_FRAME_INTERVAL, "FRAME"
        if original:
            if original.pixel_aspect:
                context.sample_aspect_ratio = original.pixel_aspect
            self._output.metadata.update(_tags(original.tags, start_ns))
            tracks = open_sound_tracks(original.path, self._output, original.origin_ns + start_ns)
            self._sounds = [enter(closing(track)) for track in tracks]

    def _encode(self, picture: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(picture):
            # The muxer needs it only for the last frame of a fragment.
            packet.duration = round(self._step_ns * CLOCK_HZ / 1e9)
            self._output.mux(packet)

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except (OSError, av.FFmpegError) as error:
            # What is on disk plays as it is, and an index that was half written would ruin it.
            self._has_failed = True
            with suppress(OSError, AttributeError):
                self._file.close()
            with suppress(OSError, ValueError, av.FFmpegError):
                self._open_parts.close()
            raise InputError(f"{self._path} cannot be written: {error.strerror}.") from error


def _tags(tags: dict[str, str], start_ns: int) -> dict[str, str]:
    """The location, and the creation time, moved to the first frame that is kept."""
    location = tags.get("location") or tags.get(APPLE_LOCATION_TAG)
    kept = {"location": location} if location else {}
    with suppress(KeyError, ValueError, OverflowError):
        created = datetime.fromisoformat(tags["creation_time"].replace("Z", "+00:00"))
        kept["creation_time"] = (created + timedelta(seconds=start_ns // 10**9)).isoformat()
    return kept
