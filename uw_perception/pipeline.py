"""Frame in, result out: the one path that nodes, commands and evaluation share."""

import copy
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.detect.detections import (
    CANDIDATE_COUNT,
    VOTING_SHARE,
    Detections,
    select_detections,
)
from uw_perception.detect.masking import Mask
from uw_perception.detect.tiling import merge_views, tile_views
from uw_perception.errors import FrameError, InputError
from uw_perception.frames.frame import check_pixels
from uw_perception.frames.mask_file import read_mask_bgr
from uw_perception.options import OPTIONS, Options
from uw_perception.runtime.detectors.opening import open_detector
from uw_perception.runtime.enhanced_frame import EnhancedFrame
from uw_perception.runtime.enhancers import CorrectionModel, open_enhancer
from uw_perception.runtime.models import ModelChoice
from uw_perception.runtime.selection import load_models
from uw_perception.stream import Stream


@dataclass(frozen=True)
class Result:
    """Shares no memory with the input, the pipeline or any other result."""

    enhanced_bgr: Pixels  # 0×0 if it was not wanted
    detections: Detections
    stage_ms: dict[str, float]


class Pipeline:
    """Enhances frames and finds objects in the enhanced picture.

    The arguments are the fields of `Options`. Any thread may call it; calls take turns.
    """

    def __init__(
        self,
        enhancer: ModelChoice = "default",
        detector: ModelChoice = "default",
        backend: str = "auto",
        min_score: float | None = None,
        **others: Any,
    ) -> None:
        given: dict[str, Any] = {"enhancer": enhancer, "detector": detector, **others}
        self._options = options = Options(backend=backend, min_score=min_score, **given)
        self.stream = Stream(read_mask_bgr(options.mask))
        self.enhancer = open_enhancer(options.enhancer)
        self.detector = open_detector(options.detector)
        self._min_scores = self._thresholds(options)
        self._models = load_models(backend, self.enhancer, self.detector, options.threads)
        self._lock = threading.Lock()

    @classmethod
    def from_options(cls, options: Options) -> "Pipeline":
        return cls(**asdict(options))

    def with_options(self, options: Options | None = None, **changes: Any) -> "Pipeline":
        """A twin with other live options. It shares the models and the stream, so it is cheap."""
        options = replace(options or self._options, **changes)
        for name, option in OPTIONS.items():
            if not option.live and getattr(options, name) != getattr(self._options, name):
                raise InputError(f"'{name}' can be set only for a new Pipeline.")
        twin = copy.copy(self)
        twin._options, twin._min_scores = options, self._thresholds(options)
        return twin

    def _thresholds(self, options: Options) -> dict[str, float]:
        own = self.detector.card.min_scores if self.detector else {}
        return options.min_scores(self.classes, own)

    @property
    def options(self) -> Options:
        return self._options

    @property
    def min_score(self) -> float | None:
        return self._options.min_score

    @property
    def min_scores(self) -> dict[str, float]:
        """The threshold in effect for each class; infinite for one that `classes` leaves out."""
        return dict(self._min_scores)

    @property
    def backend(self) -> str:
        """The back end in use: "tensorrt" or "cpu"."""
        return self._models.backend.name

    @property
    def is_image_to_image(self) -> bool:
        """Whether the enhancer draws a new picture, which is slow and is not smoothed over time."""
        return not isinstance(self.enhancer, CorrectionModel | None)

    @property
    def classes(self) -> list[str]:
        return self.detector.card.classes if self.detector else []

    def process(
        self,
        image_bgr: Pixels,
        stamp_s: float | None = None,
        *,
        stream: Stream | None = None,
        want_image: bool = True,
        want_detections: bool = True,
    ) -> Result:
        """Frames with a stamp are smoothed and tracked, in `stream` or the pipeline's own."""
        check_pixels(image_bgr)
        if stamp_s is not None and not math.isfinite(stamp_s):
            raise FrameError(f"A frame's stamp must be a finite number of seconds, not {stamp_s}.")
        if image_bgr.size == 3:
            # OpenCV 4.5 cannot resize a lone pixel.
            pair = self.process(
                image_bgr.repeat(2, 1), want_image=want_image, want_detections=False
            )
            return replace(pair, enhanced_bgr=pair.enhanced_bgr[:, :1])
        stream = stream or self.stream
        stage_ms: dict[str, float] = {}
        enhanced_bgr, detections = np.empty((0, 0, 3), np.uint8), Detections()
        with self._lock:
            with _timed(stage_ms, "load"):
                image_bgr, smooth = np.ascontiguousarray(image_bgr), None
            if stamp_s is not None:
                smooth = partial(stream.smooth, image_bgr=image_bgr, stamp_s=stamp_s)
            with _timed(stage_ms, self.enhancer.stage if self.enhancer else "load"):
                frame = self._models.enhance(image_bgr, self._options.strength, smooth)
            if want_image:
                with _timed(stage_ms, "apply"):
                    frame.prefetch_picture()
            if self.detector and want_detections:
                detections = self._detect_shown(frame, stream.mask, stage_ms)
                if stamp_s is not None:
                    with _timed(stage_ms, "track"):
                        detections = stream.track(detections, image_bgr, stamp_s)
            if want_image:
                with _timed(stage_ms, "apply"):
                    enhanced_bgr = frame.picture_bgr()
        return Result(enhanced_bgr, detections, stage_ms)

    def warm_up(self) -> None:
        """Pays for compiling and allocating, which no real frame or live change should."""
        self.with_options(tiles=2).process(np.zeros((64, 64, 3), np.uint8), 0.0, stream=Stream())

    def _detect_shown(
        self, frame: EnhancedFrame, mask: Mask | None, stage_ms: dict[str, float]
    ) -> Detections:
        max_count = self._options.max_detections
        if mask is None:
            return self._detect(frame, max_count, stage_ms)
        # Boxes on the vehicle's own parts must not use up the limit.
        found = self._detect(frame, CANDIDATE_COUNT, stage_ms)
        return found.only(np.flatnonzero(mask.shows(found.boxes_xyxy, frame.size_wh))[:max_count])

    def _detect(
        self, frame: EnhancedFrame, max_count: int, stage_ms: dict[str, float]
    ) -> Detections:
        find, classes = self._models.find_candidates, self.classes
        assert find
        iou = self._options.suppression_iou
        min_scores = [self._min_scores[name] for name in classes]

        def look(view: EnhancedFrame, scores: list[float]) -> Detections:
            with _timed(stage_ms, "detect"):
                candidates, letterbox = find(view, VOTING_SHARE * min(scores))
            with _timed(stage_ms, "select"):
                return select_detections(candidates, letterbox, classes, scores, iou, max_count)

        if not (tiles := tile_views(frame.size_wh, self._options.tiles)):
            return look(frame, min_scores)
        with _timed(stage_ms, "apply"):
            picture_bgr = frame.picture_bgr()
        views = [(0, 0, *frame.size_wh), *tiles]
        lowered = [VOTING_SHARE * score for score in min_scores]
        found = [
            look(EnhancedFrame(picture_bgr[y1:y2, x1:x2]), lowered) for x1, y1, x2, y2 in views
        ]
        with _timed(stage_ms, "select"):
            return merge_views(views, found, classes, min_scores, max_count)

    def close(self) -> None:
        with self._lock:
            self._models.backend.close()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def _timed(stage_ms: dict[str, float], stage: str) -> Iterator[None]:
    started_s = time.perf_counter()
    yield
    stage_ms[stage] = stage_ms.get(stage, 0.0) + (time.perf_counter() - started_s) * 1000
