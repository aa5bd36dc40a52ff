"""Plans and refusals on disk, each under a name that stands for all that it depends on."""

import hashlib
import logging
import os
from pathlib import Path

from uw_perception.common.files import write_atomically
from uw_perception.runtime.tensorrt.builder import EngineRefusedError, Profile

log = logging.getLogger(__name__)
DIGEST_BYTES = 32
PLAN, REFUSAL = ".plan", ".refused"


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base, "uw_perception", "engines")


def forget(suffix: str) -> None:
    for path in cache_folder().glob(f"*{suffix}"):
        path.unlink(missing_ok=True)


class CacheEntry:
    """What came of building one graph on this machine. Its precision is part of the graph."""

    def __init__(self, onnx: bytes, profile: Profile, version: str, gpu_description: str) -> None:
        key = repr((version, gpu_description, profile)).encode()
        self._path = cache_folder() / hashlib.sha256(key + onnx).hexdigest()[:32]

    def read_plan(self) -> bytes | None:
        """Raises a remembered refusal, or every start would spend minutes on failing again."""
        if reason := self._read(REFUSAL):
            raise EngineRefusedError(f"{reason.decode()} To try again, run: uw build-engine")
        return self._read(PLAN)

    def write_plan(self, plan: bytes) -> None:
        self._write(PLAN, plan)

    def write_refusal(self, reason: str) -> None:
        self._write(REFUSAL, reason.encode())

    def _read(self, suffix: str) -> bytes | None:
        """None unless the file is there and whole: TensorRT may crash on a plan that is not."""
        path = self._path.with_suffix(suffix)
        stored = path.read_bytes() if path.is_file() else b""
        digest, content = stored[:DIGEST_BYTES], stored[DIGEST_BYTES:]
        return content if hashlib.sha256(content).digest() == digest else None

    def _write(self, suffix: str, content: bytes) -> None:
        try:
            digest = hashlib.sha256(content).digest()
            write_atomically(self._path.with_suffix(suffix), digest + content)
        except OSError as error:
            # A full or read-only disk is no reason to give up an engine that works.
            log.warning("An engine cannot be cached, so the next start builds it again: %s", error)
