"""The few frames that the report shows, kept as small JPEGs."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from uw_perception.common.arrays import Pixels
from uw_perception.detect.detections import Detections
from uw_perception.evaluation.detection.matching import GroundTruth, Matcher
from uw_perception.frames.encodings import encode
from uw_perception.frames.images import shrink_to

WORST_COUNT, SAMPLE_COUNT, PEAK_COUNT = 6, 4, 8
PREVIEW_SIDE_PX, THUMBNAIL_SIDE_PX = 960, 480
JPEG_QUALITY = 80
Rank = tuple[float, ...]


class DrawnBox(NamedTuple):
    """A bounding box on a picture of the report."""

    kind: Literal["detected", "correct", "missed", "false", "misnamed"]
    text: str
    corners_xyxy: list[float]


@dataclass(frozen=True)
class Picture:
    """One variant's picture of a frame."""

    index: int  # among its input's frames
    size_wh: tuple[int, ...]
    boxes: Sequence[DrawnBox]
    caption: str
    jpeg: bytes
    reference_jpeg: bytes | None = None


class TopPictures:
    """The `count` of highest rank, with at most one of each scene."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._kept: dict[Hashable, tuple[Rank, Picture]] = {}

    def consider(self, scene: Hashable, rank: Rank, make: Callable[[], Picture]) -> None:
        kept = self._kept
        if scene in kept or len(kept) == self._count:
            rival = scene if scene in kept else min(reversed(kept), key=lambda s: kept[s][0])
            if rank <= kept[rival][0]:
                return
            del kept[rival]
        kept[scene] = rank, make()

    def ranked(self) -> list[tuple[Rank, Picture]]:
        """Highest first."""
        return sorted(self._kept.values(), key=lambda each: each[0], reverse=True)


class SpreadPictures(TopPictures):
    """The highest ranked of each of up to `count` equal parts of an input of unknown length."""

    _span = 1

    def consider_frame(self, index: int, rank: Rank, make: Callable[[], Picture]) -> None:
        if index >= self._count * self._span:
            self._span *= 2
            # Of two equals the later stays, as a dive's first frame is often on deck.
            rising = sorted(self._kept.values(), key=lambda each: (each[0], each[1].index))
            self._kept = {each[1].index // self._span: each for each in rising}
        self.consider(index // self._span, rank, make)


@dataclass
class Gallery:
    """One variant's pictures of one input. `peaks` are the frames with the most detections."""

    samples: SpreadPictures = field(default_factory=lambda: SpreadPictures(SAMPLE_COUNT))
    peaks: SpreadPictures = field(default_factory=lambda: SpreadPictures(PEAK_COUNT))
    worst: TopPictures = field(default_factory=lambda: TopPictures(WORST_COUNT))


def preview_jpeg(image_bgr: Pixels, side_px: int = PREVIEW_SIDE_PX) -> bytes:
    small_bgr, _ = shrink_to(image_bgr, side_px)
    return encode(small_bgr, ".jpg", JPEG_QUALITY).tobytes()


def detected_boxes(detections: Detections) -> list[DrawnBox]:
    return [DrawnBox("detected", label, corners) for corners, _, label in detections.rows()]


def judged_boxes(detections: Detections, truth: GroundTruth, matcher: Matcher) -> list[DrawnBox]:
    rows, boxes = detections.rows(), []
    for label_row, found_row in matcher.match(detections, truth).pairs.tolist():
        wanted = matcher.classes[truth.class_ids[label_row]] if label_row >= 0 else None
        if found_row < 0:
            boxes.append(DrawnBox("missed", str(wanted), truth.boxes_xyxy[label_row].tolist()))
            continue
        corners, _, found = rows[found_row]
        if wanted is None:
            boxes.append(DrawnBox("false", found, corners))
        elif wanted.casefold() == found.casefold():
            boxes.append(DrawnBox("correct", found, corners))
        else:
            boxes.append(DrawnBox("misnamed", f"{wanted} as {found}", corners))
    return boxes
