"""Pictures that wait on disk, so that a long dive takes no more memory than a short one."""

from pathlib import Path
from typing import NamedTuple

import cv2

from uw_perception.common.arrays import Pixels

JPEG_QUALITY = 85


class Spooled(NamedTuple):
    """Where one JPEG lies."""

    path: Path
    offset: int
    length: int

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.length)


def to_jpeg(image_bgr: Pixels) -> bytes:
    return cv2.imencode(".jpg", image_bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def spool(path: Path, image_bgr: Pixels) -> Spooled:
    with path.open("ab") as file:
        return Spooled(path, file.tell(), file.write(to_jpeg(image_bgr)))
