"""Plans on disk, each under a name that stands for all that it depends on."""

import hashlib
import os
from pathlib import Path

from uw_perception.common.files import write_atomically
from uw_perception.runtime.tensorrt.builder import SIZES_HW

DIGEST_BYTES = 32


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base, "uw_perception", "engines")


def plan_path(onnx: bytes, tensorrt_version: str, gpu_description: str) -> Path:
    """Precision is part of the graph, so it is in the graph's hash."""
    key = repr((tensorrt_version, gpu_description, SIZES_HW)).encode()
    return cache_folder() / f"{hashlib.sha256(key + onnx).hexdigest()[:32]}.plan"


def read_plan(path: Path) -> bytes | None:
    """None unless the plan is there and whole: TensorRT may crash on one that is not."""
    content = path.read_bytes() if path.is_file() else b""
    digest, plan = content[:DIGEST_BYTES], content[DIGEST_BYTES:]
    return plan if hashlib.sha256(plan).digest() == digest else None


def write_plan(path: Path, plan: bytes) -> None:
    write_atomically(path, hashlib.sha256(plan).digest() + plan)
