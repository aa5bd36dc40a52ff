"""The few frames that the report shows, kept as small JPEGs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from uw_perception.common.arrays import Pixels
from uw_perception.frames.encodings import encode
from uw_perception.frames.images import shrink_to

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
    scene: object
    picture: Picture


@dataclass
class Gallery:
    samples: list[Picture] = field(default_factory=list)
    worst: list[Ranked] = field(default_factory=list)

    def consider(
        self, badness: tuple[int, float], scene: object, make: Callable[[], Picture]
    ) -> None:
        """Only the worst frame of each scene is kept."""
        rivals = [each for each in self.worst if each.scene == scene] or self.worst[
            WORST_COUNT - 1 :
        ]
        if all(badness > each.badness for each in rivals):
            self.worst = [each for each in self.worst if each not in rivals]
            self.worst.append(Ranked(badness, scene, make()))
            self.worst.sort(key=lambda each: each.badness, reverse=True)


def preview_jpeg(image_bgr: Pixels) -> bytes:
    small_bgr, _ = shrink_to(image_bgr, PREVIEW_SIDE_PX)
    return encode(small_bgr, ".jpg", JPEG_QUALITY).tobytes()
