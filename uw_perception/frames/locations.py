"""What a source's text says by itself. The launch file asks too, so this needs no library."""

import re

LIVE_PREFIXES = ("rtsp://", "rtsps://", "udp://", "/dev/video", "/dev/v4l/")


def is_live(location: str) -> bool:
    return location.lower().startswith(LIVE_PREFIXES) or location.lower().endswith(".sdp")


def redact(location: str) -> str:
    """Without a URL's password, which some cameras take in the path or the query."""
    if "://" not in location:
        return location
    location = re.sub(r"(://[^:/]*:).*@", r"\1***@", location)
    return re.sub(r"(?i)((?:pass\w*|pwd|token|key)=)[^&]*", r"\1***", location)
