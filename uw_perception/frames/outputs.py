"""What `uw run` leaves in its output folder."""

import json
import os
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from typing import Any

from uw_perception.common.arrays import Pixels
from uw_perception.common.output_folder import OutputFolder
from uw_perception.detect.detections import Detections
from uw_perception.frames.bags.writer import BagWriter
from uw_perception.frames.encodings import encode
from uw_perception.frames.frame import Frame, Source
from uw_perception.frames.video_writer import VideoWriter

DETECTIONS_NAME = "detections.jsonl"
COUNTS_NAME = "counts.json"
MAX_PNG_THREADS = 8


def output_names(save: str, annotate: bool) -> list[str]:
    """What a run with these options may write directly in its folder."""
    pictures = ["enhanced", "annotated"] if annotate else ["enhanced"]
    saved = {"frames": pictures, "video": [f"{name}.mp4" for name in pictures], "bag": ["bag"]}
    return [DETECTIONS_NAME, COUNTS_NAME, *saved[save]]


class Outputs:
    """Encodes in the background, while the next frames are processed."""

    def __init__(self, folder: OutputFolder, save: str, source: Source) -> None:
        self._folder, self._save, self._rate_hz = folder, save, source.rate_hz
        self._files = ExitStack()
        self._lines = self._files.enter_context(
            folder.reserve(DETECTIONS_NAME).open("w", 1, "utf-8")
        )
        self._videos: dict[str, VideoWriter] = {}
        if save == "bag":
            self._bag = self._files.enter_context(
                closing(BagWriter(folder.reserve("bag"), source.compressed))
            )
        # Videos and bags must be written in order; separate PNGs need not be.
        self._threads = min(os.cpu_count() or 1, MAX_PNG_THREADS) if save == "frames" else 1
        self._pool = ThreadPoolExecutor(self._threads)
        self._pending: deque[Future[None]] = deque()

    def write(
        self, frame: Frame, images_bgr: dict[str, Pixels], detections: Detections | None
    ) -> None:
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
        self._pending.append(self._pool.submit(self._store, frame, images_bgr, detections))
        if len(self._pending) > self._threads + 1:
            self._pending.popleft().result()

    def write_skipped(self, frame: Frame, reason: str) -> None:
        self._write_line(frame, detections=[], error=reason)

    def _write_line(self, frame: Frame, **fields: Any) -> None:
        self._lines.write(
            json.dumps({"frame": frame.name, "stamp_ns": frame.stamp_ns, **fields}) + "\n"
        )

    def _store(
        self, frame: Frame, images_bgr: dict[str, Pixels], detections: Detections | None
    ) -> None:
        if self._save == "bag":
            self._bag.write(frame, images_bgr, detections)
            return
        for name, image_bgr in images_bgr.items():
            if self._save == "frames":
                self._folder.write(f"{name}/{frame.name}.png", encode(image_bgr, ".png").tobytes())
                continue
            if name not in self._videos:
                writer = VideoWriter(self._folder.reserve(f"{name}.mp4"), self._rate_hz)
                self._videos[name] = self._files.enter_context(closing(writer))
            self._videos[name].write(image_bgr, frame.time_ns)

    def close(self) -> None:
        with self._files, self._pool:
            for pending in self._pending:
                pending.result()
