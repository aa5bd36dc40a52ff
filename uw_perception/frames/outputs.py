"""What `uw run` leaves in its output folder: the detections, and one writer for each `--save`."""

import json
from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cache
from typing import Any

import cv2

from uw_perception.common.arrays import Pixels
from uw_perception.common.output_folder import OutputFolder
from uw_perception.detect.detections import Detections
from uw_perception.frames.encodings import encode
from uw_perception.frames.frame import Frame
from uw_perception.frames.sources import Source

DETECTIONS_NAME = "detections.jsonl"
COUNTS_NAME = "counts.json"
MAX_PNG_THREADS = 8
Images = dict[str, Pixels]  # BGR, by name: "enhanced" and "annotated"


class PictureOutput:
    """Saves no pictures; each subclass saves them in one format.

    They import their libraries when they are made, as FFmpeg and rosbags are slow to load.
    """

    threads = 1  # with one, frames are written in order

    @staticmethod
    def file_names(pictures: Sequence[str]) -> list[str]:
        """What it may write directly in the output folder."""
        return []

    def __init__(self, folder: OutputFolder, source: Source) -> None:
        self._folder, self._source, self._files = folder, source, ExitStack()

    def write(self, frame: Frame, images_bgr: Images, detections: Detections | None) -> None:
        pass

    def close(self) -> None:
        self._files.close()


class PngOutput(PictureOutput):
    """A folder of PNG files for each picture."""

    threads = min(cv2.getNumberOfCPUs(), MAX_PNG_THREADS)

    @staticmethod
    def file_names(pictures: Sequence[str]) -> list[str]:
        return list(pictures)

    def write(self, frame: Frame, images_bgr: Images, detections: Detections | None) -> None:
        for name, image_bgr in images_bgr.items():
            self._folder.write(f"{name}/{frame.name}.png", encode(image_bgr, ".png").tobytes())


class VideoOutput(PictureOutput):
    """An MP4 file for each picture."""

    @staticmethod
    def file_names(pictures: Sequence[str]) -> list[str]:
        return [f"{name}.mp4" for name in pictures]

    def __init__(self, folder: OutputFolder, source: Source) -> None:
        from uw_perception.frames.video.writer import VideoWriter

        @cache
        def writer(name: str) -> VideoWriter:
            video = VideoWriter(folder.reserve(f"{name}.mp4"), source.rate_hz, source.video)
            return self._files.enter_context(closing(video))

        super().__init__(folder, source)
        self._writer = writer

    def write(self, frame: Frame, images_bgr: Images, detections: Detections | None) -> None:
        for name, image_bgr in images_bgr.items():
            self._writer(name).write(image_bgr, frame.time_ns)


class BagOutput(PictureOutput):
    """One bag with the pictures, as JPEG, and the detections."""

    compressed = True

    @staticmethod
    def file_names(pictures: Sequence[str]) -> list[str]:
        return ["bag"]

    def __init__(self, folder: OutputFolder, source: Source) -> None:
        from uw_perception.frames.bags.writer import BagWriter

        super().__init__(folder, source)
        bag = BagWriter(folder.reserve("bag"), self.compressed)
        self._bag = self._files.enter_context(closing(bag))

    def write(self, frame: Frame, images_bgr: Images, detections: Detections | None) -> None:
        self._bag.write(frame, images_bgr, detections)


class RawBagOutput(BagOutput):
    """The same bag, with uncompressed pictures."""

    compressed = False


OUTPUTS: dict[str, type[PictureOutput]] = {
    "none": PictureOutput,
    "frames": PngOutput,
    "video": VideoOutput,
    "bag": BagOutput,
    "raw-bag": RawBagOutput,
}


class RunWriter:
    """Writes a line for each frame, and has the pictures saved while the next are processed."""

    def __init__(self, folder: OutputFolder, pictures: PictureOutput) -> None:
        self._files = ExitStack()
        self._pictures = self._files.enter_context(closing(pictures))
        self._lines = self._files.enter_context(
            folder.reserve(DETECTIONS_NAME).open("w", 1, "utf-8")
        )
        self._pool = ThreadPoolExecutor(pictures.threads)
        self._pending: deque[Future[None]] = deque()

    def write(self, frame: Frame, images_bgr: Images, detections: Detections | None) -> None:
        """`detections` is None when there is no detector."""
        rows = (
            zip(detections.rows(), detections.track_ids.tolist(), strict=True) if detections else []
        )
        found = [
            {
                "label": label,
                "score": round(score, 4),
                "box_xyxy": [round(v, 2) for v in box],
                "track_id": track_id or None,
            }
            for (box, score, label), track_id in rows
        ]
        self._write_line(frame, detections=found)
        if images_bgr:
            self._pending.append(
                self._pool.submit(self._pictures.write, frame, images_bgr, detections)
            )
        if len(self._pending) > self._pictures.threads + 1:
            self._pending.popleft().result()

    def write_skipped(self, frame: Frame, reason: str) -> None:
        self._write_line(frame, detections=[], error=reason)

    def _write_line(self, frame: Frame, **fields: Any) -> None:
        self._lines.write(
            json.dumps({"frame": frame.name, "stamp_ns": frame.stamp_ns, **fields}) + "\n"
        )

    def close(self) -> None:
        with self._files, self._pool:
            for pending in self._pending:
                pending.result()
