"""Frame in, result out: the one path that nodes, commands and evaluation share."""

import copy
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import (
    VOTING_SHARE,
    Detections,
    select_detections,
)
from uw_perception.detect.letterbox import Letterbox
from uw_perception.errors import FrameError, InputError
from uw_perception.frames.frame import check_pixels
from uw_perception.frames.mask_file import read_mask_bgr
from uw_perception.options import OPTIONS, Options
from uw_perception.runtime.enhancers import open_enhancer, whole_frame_function
from uw_perception.runtime.models import Model, ModelChoice
from uw_perception.runtime.predictor import Predictor
from uw_perception.runtime.selection import open_backend
from uw_perception.runtime.yolo import open_detector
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
        network = self.enhancer if isinstance(self.enhancer, Model) else None
        self._backend = open_backend(backend, network, self.detector, options.threads)
        self._redraw = whole_frame_function(self.enhancer, self._backend)
        self._predictor = Predictor(network) if network and not self._redraw else None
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
        return self._backend.name

    @property
    def redraws(self) -> bool:
        """Whether the enhancer draws a new picture, which is slow and is not smoothed over time."""
        return bool(self._redraw)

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
        backend, stream = self._backend, stream or self.stream
        height, width = image_bgr.shape[:2]
        stage_ms: dict[str, float] = {}
        enhanced_bgr, detections = np.empty((0, 0, 3), np.uint8), Detections()
        with self._lock:
            seen_bgr = image_bgr = np.ascontiguousarray(image_bgr)
            if self._redraw:
                with _timed(stage_ms, "apply"):
                    seen_bgr = self._redraw(image_bgr)
            with _timed(stage_ms, "load"):
                backend.set_frame(seen_bgr)
            if self._predictor:
                with _timed(stage_ms, "predict"):
                    correction = self._predictor.predict(image_bgr)
                    if stamp_s is not None:
                        correction = stream.smooth(correction, image_bgr, stamp_s)
                    backend.set_correction(correction)
            # This comes first, as it leaves the frame in the processor's cache.
            if want_image and self._redraw:
                enhanced_bgr = seen_bgr
            elif want_image:
                with _timed(stage_ms, "apply"):
                    enhanced_bgr = backend.enhanced_bgr() if self.enhancer else image_bgr.copy()
            if self.detector and want_detections:
                card = self.detector.card
                letterbox = Letterbox.fit(
                    (width, height), card.input_wh, card.architecture == "ssd"
                )
                with _timed(stage_ms, "detect"):
                    candidates = backend.find_candidates(
                        letterbox, VOTING_SHARE * min(self._min_scores.values())
                    )
                with _timed(stage_ms, "select"):
                    detections = self._select(candidates, letterbox, stream)
                if stamp_s is not None:
                    with _timed(stage_ms, "track"):
                        detections = stream.track(detections, image_bgr, stamp_s)
        return Result(enhanced_bgr, detections, stage_ms)

    def warm_up(self) -> None:
        """The first frame pays for compiling and allocating, which a real one should not."""
        self.process(np.zeros((64, 64, 3), np.uint8), 0.0, stream=Stream())

    def _select(self, candidates: Floats, letterbox: Letterbox, stream: Stream) -> Detections:
        min_scores = [self._min_scores[name] for name in self.classes]
        limits = (min_scores, self._options.suppression_iou, self._options.max_detections)
        found = select_detections(candidates, letterbox, self.classes, *limits)
        if stream.mask:
            return found.only(
                np.flatnonzero(stream.mask.shows(found.boxes_xyxy, letterbox.frame_wh))
            )
        return found

    def close(self) -> None:
        with self._lock:
            self._backend.close()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@contextmanager
def _timed(stage_ms: dict[str, float], stage: str) -> Iterator[None]:
    started_s = time.perf_counter()
    yield
    stage_ms[stage] = (time.perf_counter() - started_s) * 1000
