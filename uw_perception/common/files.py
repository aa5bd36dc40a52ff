"""Writing that a power cut or Ctrl-C cannot leave half done."""

import fcntl
import os
import uuid
from pathlib import Path

from uw_perception.errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def lock_or_refuse(descriptor: int, refusal: str) -> None:
    """Lock an open file or folder until it is closed, which the end of the process also does."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(refusal) from None
