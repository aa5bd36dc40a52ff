"""The few frames that the report shows, kept as small JPEGs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2

from uw_perception.arrays import Pixels
from uw_perception.frames.encodings import encode

WORST_COUNT = 6
PREVIEW_SIDE_PX = 800
JPEG_QUALITY = 80


class DrawnBox(NamedTuple):
    kind: str  # "label", "found" or "false"
    text: str
    corners_xyxy: list[float]


@dataclass(frozen=True)
class Picture:
    frame: str
    size_wh: tuple[int, ...]
    jpegs: Mapping[str, bytes]  # by variant
    boxes: tuple[DrawnBox, ...] = ()
    caption: str = ""


class Ranked(NamedTuple):
    # The strength of the evidence (labels, a reference, neither), then how bad it is.
    badness: tuple[int, float]
    picture: Picture


@dataclass
class Gallery:
    samples: list[Picture] = field(default_factory=list)
    worst: list[Ranked] = field(default_factory=list)

    def consider(self, badness: tuple[int, float], make: Callable[[], Picture]) -> None:
        if len(self.worst) < WORST_COUNT or badness > self.worst[-1].badness:
            self.worst = sorted(
                [*self.worst, Ranked(badness, make())], key=lambda r: r.badness, reverse=True
            )[:WORST_COUNT]


def preview_jpeg(image_bgr: Pixels) -> bytes:
    scale = min(PREVIEW_SIDE_PX / max(image_bgr.shape), 1)
    size_wh = [max(round(side * scale), 1) for side in image_bgr.shape[1::-1]]
    small_bgr = cv2.resize(image_bgr, size_wh, interpolation=cv2.INTER_AREA)
    return encode(small_bgr, ".jpg", JPEG_QUALITY).tobytes()
