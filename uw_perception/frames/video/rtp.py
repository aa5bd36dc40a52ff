"""H.264 over bare RTP (RFC 6184), as a BlueROV2 sends it.

FFmpeg's reader also takes the next port, where a second camera usually is, holds each frame back
until the next begins, and ignores a sender that restarts with lower sequence numbers.
"""

import errno
import ipaddress
import logging
import socket
import struct
from collections.abc import Iterator
from urllib.parse import urlsplit

from uw_perception.errors import InputError
from uw_perception.frames.locations import redact
from uw_perception.frames.video.bitstream import START_CODE

log = logging.getLogger(__name__)
IP_FREEBIND = 15  # from Linux's in.h
CLOCK_HZ = 90_000
HEADER = struct.Struct(">BBHI4x")
FIRST_DYNAMIC_TYPE = 96
STAP_A, FU_A = 24, 28
# A key frame comes in one burst. Linux grants at most net.core.rmem_max.
RECEIVE_BUFFER_BYTES = 8 << 20
MAX_PACKETS_IN_A_FRAME = 8192


def listen(url: str) -> socket.socket:
    """HOST is one of this machine's addresses, a multicast group, or empty for all of them."""
    try:
        parts = urlsplit(url)
        if not parts.port:
            raise ValueError("it has no port")
        family, kind, _, _, address = socket.getaddrinfo(
            parts.hostname or "0.0.0.0", parts.port, socket.AF_INET, socket.SOCK_DGRAM
        )[0]
    except (ValueError, OSError) as error:
        raise InputError(f"{redact(url)} is not udp://HOST:PORT: {error}.") from None
    listener = socket.socket(family, kind)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        if (host := ipaddress.ip_address(address[0])).is_multicast:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, host.packed + bytes(4))
        try:
            listener.bind(address)
        except OSError as error:
            if error.errno != errno.EADDRNOTAVAIL:
                raise
            # The address comes with the tether, which may not be plugged in yet.
            log.warning("%s is not this machine's address now; 0.0.0.0 takes any.", address[0])
            listener.setsockopt(socket.IPPROTO_IP, IP_FREEBIND, 1)
            listener.bind(address)
    except OSError as error:
        listener.close()
        raise InputError(
            f"Cannot listen on {redact(url)}: {error.strerror}. No other program, such as "
            "QGroundControl, may have the port."
        ) from None
    return listener


class Depacketizer:
    """Gathers datagrams into frames, in whatever order those of one frame arrive."""

    def __init__(self) -> None:
        self._payloads: dict[int, bytes] = {}  # by distance from the frame's first to arrive
        self._timestamp = -1
        self._first = 0
        self._marker: int | None = None

    def feed(self, datagram: bytes) -> Iterator[tuple[int, bytes]]:
        """The RTP time and the Annex B bytes of each frame that this datagram ends."""
        if len(datagram) <= HEADER.size:
            return
        flags, kind, sequence, timestamp = HEADER.unpack_from(datagram)
        if flags >> 6 != 2 or kind & 0x7F < FIRST_DYNAMIC_TYPE:
            return
        start = HEADER.size + 4 * (flags & 0xF)
        if flags & 0x10:
            start += 4 + 4 * int.from_bytes(datagram[start + 2 : start + 4], "big")
        payload = datagram[start : len(datagram) - (datagram[-1] if flags & 0x20 else 0)]
        if timestamp != self._timestamp or len(self._payloads) >= MAX_PACKETS_IN_A_FRAME:
            yield from self._end_frame()
        if not self._payloads:
            self._timestamp, self._first = timestamp, sequence
        place = (sequence - self._first + 0x8000) % 0x10000
        self._payloads[place] = payload
        self._marker = place if kind & 0x80 else self._marker
        if self._marker is not None and len(self._payloads) > self._marker - min(self._payloads):
            yield from self._end_frame()

    def _end_frame(self) -> Iterator[tuple[int, bytes]]:
        payloads, self._payloads, self._marker = self._payloads, {}, None
        parts: list[bytes] = []
        next_fragment = None
        for place, payload in sorted(payloads.items()):
            if len(payload) < 2:
                continue
            if (kind := payload[0] & 0x1F) < STAP_A:
                parts += START_CODE, payload
            elif kind == STAP_A:
                at = 1
                while size := int.from_bytes(payload[at : at + 2], "big"):
                    parts += START_CODE, payload[at + 2 : at + 2 + size]
                    at += 2 + size
            elif kind == FU_A:
                if payload[1] & 0x80:
                    parts += START_CODE, bytes([payload[0] & 0xE0 | payload[1] & 0x1F])
                elif place != next_fragment:
                    continue
                parts.append(payload[2:])
                next_fragment = place + 1
        if parts:
            yield self._timestamp, b"".join(parts)
