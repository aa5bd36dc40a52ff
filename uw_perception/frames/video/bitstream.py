"""What the headers of an Annex B packet say. FFmpeg hides a lost H.264 frame, and smears on."""

import re
from collections.abc import Iterator
from contextlib import suppress

START_CODE = b"\0\0\1"
_NAL_UNIT = re.compile(START_CODE + b"(?=(.{2,16}))", re.DOTALL)
# From ITU-T H.264, table 7-1 and section 7.3.2.1.1, and H.265, table 7-1.
H264_SLICE, H264_IDR, H264_SPS = 1, 5, 7
H264_HIGH_PROFILES = (44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244)
HEVC_KEY_FRAMES, HEVC_FIRST_NON_PICTURE = range(16, 22), 32
# A stream that refreshes a stripe at a time has no key frames to wait for.
MAX_WITHHELD_FRAMES = 60


def nal_heads(data: bytes) -> Iterator[bytes]:
    """The first bytes of each NAL unit."""
    return (found[1].replace(b"\0\0\3", b"\0\0") for found in _NAL_UNIT.finditer(data))


def has_key_frame(data: bytes, codec: str) -> bool:
    return any(
        head[0] & 0x1F in (H264_IDR, H264_SPS)
        if codec == "h264"
        else head[0] >> 1 in HEVC_KEY_FRAMES
        for head in nal_heads(data)
    )


def is_only_headers(data: bytes, codec: str) -> bool:
    """Some drivers send the parameter sets in a message of their own."""
    return START_CODE in data[:4] and not any(
        head[0] & 0x1F <= H264_IDR if codec == "h264" else head[0] >> 1 < HEVC_FIRST_NON_PICTURE
        for head in nal_heads(data)
    )


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._left = "".join(f"{byte:08b}" for byte in data)

    def fixed(self, count: int) -> int:
        taken, self._left = self._left[:count], self._left[count:]
        return int(taken, 2)

    def golomb(self) -> int:
        return self.fixed(2 * self._left.index("1") + 1) - 1


class LossDetector:
    """Follows H.264's frame numbers. H.265's decoder finds a missing frame by itself."""

    def __init__(self) -> None:
        self._number_bits = 0
        self._last_number: int | None = None
        self._withheld_frames = 0

    def follows_loss(self, data: bytes) -> bool:
        """Whether this packet's picture builds on one that did not arrive."""
        self._withheld_frames = max(self._withheld_frames - 1, 0)
        with suppress(ValueError):
            for head in nal_heads(data):
                if (kind := head[0] & 0x1F) == H264_SPS:
                    self._read_sps(_Bits(head[1:]))
                elif kind in (H264_SLICE, H264_IDR):
                    self._read_slice(_Bits(head[1:]), kind)
                    break
        return bool(self._withheld_frames)

    def _read_sps(self, bits: _Bits) -> None:
        self._number_bits = 0
        profile, _, _ = bits.fixed(8), bits.fixed(16), bits.golomb()
        if profile in H264_HIGH_PROFILES:
            is_444 = bits.golomb() == 3
            if is_444 and bits.fixed(1):
                return
            bits.golomb(), bits.golomb(), bits.fixed(1)
            # Scaling matrices would come next. Such a stream is decoded without this check.
            if bits.fixed(1):
                return
        self._number_bits = min(bits.golomb() + 4, 16)

    def _read_slice(self, bits: _Bits, kind: int) -> None:
        _, slice_type, _ = bits.golomb(), bits.golomb(), bits.golomb()
        number = bits.fixed(self._number_bits) if self._number_bits else None
        last, self._last_number = self._last_number, number
        if kind == H264_IDR or slice_type % 5 == 2:
            self._withheld_frames = 0
        elif number is not None and last is not None and not self._withheld_frames:
            is_gap = (number - last) % (1 << self._number_bits) > 1
            self._withheld_frames = MAX_WITHHELD_FRAMES * is_gap
