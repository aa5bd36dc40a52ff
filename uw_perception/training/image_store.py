"""Decoded training images: in memory at first, and on disk once a dataset grows large."""

import os
import tempfile
from typing import IO

import numpy as np

from uw_perception.common.arrays import Pixels

MEMORY_BYTES = 2 << 30
# Each mapping holds a file descriptor, so many images share one.
FILE_BYTES = 1 << 30
ALIGNMENT_BYTES = 64


class ImageStore:
    """The files have no names, so they are gone however the process ends."""

    def __init__(self) -> None:
        self._kept_bytes = 0
        self._file: IO[bytes] | None = None
        self._free: Pixels = np.empty(0, np.uint8)

    def keep(self, image: Pixels) -> Pixels:
        """The same pixels, not to be written to. The system caches what memory has room for."""
        self._kept_bytes += image.nbytes
        if self._kept_bytes <= MEMORY_BYTES:
            return image
        content = image.tobytes() + bytes(-image.nbytes % ALIGNMENT_BYTES)
        if self._file is None or len(content) > len(self._free):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            os.truncate(self._file.fileno(), max(FILE_BYTES, len(content)))
            self._free = np.asarray(np.memmap(self._file, np.uint8, "r"))
            self._file.seek(0)
        # Written through the mapping, a full disk would be a crash in place of an error.
        try:
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            cause = f"{error.strerror} for the decoded images; set TMPDIR to a larger disk."
            raise OSError(cause) from error
        kept, self._free = self._free[: image.nbytes], self._free[len(content) :]
        return kept.view(image.dtype).reshape(image.shape)


# Memory is the process's, so all datasets share one allowance.
keep_image = ImageStore().keep
