"""Each frame through each variant's pipeline, and what is measured on the results."""

import logging
import math
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.detect.detections import Detections
from uw_perception.errors import FrameError, InputError
from uw_perception.evaluation.detection.matching import (
    FrameMatch,
    GroundTruth,
    Matcher,
    is_confident,
)
from uw_perception.evaluation.detection.pictures import with_weak_detections, within_limit
from uw_perception.evaluation.detection.small_objects import tiles_needed
from uw_perception.evaluation.metrics.checks import checked
from uw_perception.evaluation.metrics.quality import measure_quality
from uw_perception.evaluation.planning.external import picture_for
from uw_perception.evaluation.planning.plan import Job
from uw_perception.evaluation.planning.settings import RAW, RECORDED, Settings
from uw_perception.evaluation.replay import gallery
from uw_perception.evaluation.replay.measurements import Replay, VariantReplay
from uw_perception.evaluation.replay.recorded import RecordedAnswers
from uw_perception.frames.frame import Frame
from uw_perception.frames.images import read_image_bgr
from uw_perception.frames.mask_file import read_mask_bgr
from uw_perception.pipeline import Pipeline
from uw_perception.stream import Stream

log = logging.getLogger(__name__)
# Neighbouring frames score alike, and UIQM costs more than the pipeline does.
QUALITY_INTERVAL_S = 0.5
# Frames this close show the same animals, so they are not separate evidence.
SCENE_S = 2.0


def _published(detections: Detections, pipeline: Pipeline) -> Detections:
    """Those that `pipeline` itself gives, from among its weak twin's."""
    confident = np.flatnonzero(is_confident(detections, pipeline.min_scores))
    return detections.only(confident[: pipeline.options.max_detections])


class _VehicleStream(Stream):
    """Tracks what the vehicle would, also in a frame whose weak detections are wanted."""

    def __init__(self, pipeline: Pipeline) -> None:
        super().__init__(read_mask_bgr(pipeline.options.mask))
        self._pipeline = pipeline

    def track(self, detections: Detections, image_bgr: Pixels, stamp_s: float) -> Detections:
        super().track(_published(detections, self._pipeline), image_bgr, stamp_s)
        return detections


@dataclass(frozen=True)
class _Decoded:
    frame: Frame
    decode_ms: float
    truth: GroundTruth | None
    reference_bgr: Pixels | None
    with_quality: bool


class Measurer:
    """Adds one input's frames to its `Replay`."""

    def __init__(
        self,
        job: Job,
        settings: Settings,
        pipelines: Mapping[str, Pipeline],
        answers: RecordedAnswers | None,
        replay: Replay,
    ) -> None:
        self._job, self._settings, self._pipelines = job, settings, pipelines
        self._weak_twins = {name: with_weak_detections(each) for name, each in pipelines.items()}
        self._streams = {name: _VehicleStream(each) for name, each in pipelines.items()}
        self._answers, self._replay = answers, replay
        self._matcher = Matcher(
            settings.classes, settings.similar, settings.min_scores, job.labels.classes
        )
        self._quality_at_s = -math.inf
        replay.variants = {n: VariantReplay() for n in [*pipelines, *[RECORDED] * bool(answers)]}

    @property
    def count_caveat(self) -> str | None:
        return self._streams[RAW].count_caveat

    def measure(self, frame: Frame) -> None:
        """A frame that raises FrameError leaves no figure, so the variants stay paired."""
        replay, job = self._replay, self._job
        if label_name := job.labels.names.find(frame.name, frame.stamp_ns):
            replay.used_labels.add(label_name)
        if reference_path := job.references.find(frame.name, frame.stamp_ns):
            replay.used_references.add(reference_path)
        started_s = time.perf_counter()
        raw_bgr = frame.decode_bgr()
        decode_ms = 1000 * (time.perf_counter() - started_s)
        truth = self._truth(label_name, raw_bgr) if label_name else None
        reference_bgr = _reference(Path(reference_path), frame, raw_bgr) if reference_path else None
        since_s = math.inf if frame.time_s is None else abs(frame.time_s - self._quality_at_s)
        with_quality = bool(truth) or reference_bgr is not None or since_s >= QUALITY_INTERVAL_S
        decoded = _Decoded(frame, decode_ms, truth, reference_bgr, with_quality)

        external = self._settings.external.items()
        ready_bgr = {name: picture_for(frame, raw_bgr, name, paths) for name, paths in external}
        measured = {
            n: self._process(n, ready_bgr.get(n, raw_bgr), decoded) for n in self._pipelines
        }
        if self._answers:
            found, row = self._answers.measure(frame)
            measured[RECORDED] = row, found, self._matcher.match(found, truth) if truth else None

        for name, (row, published, match) in measured.items():
            variant = replay.variants[name]
            variant.table.append(row | ({"errors": match.error_count} if match else {}))
            variant.detections_by_class.append(Counter(published.labels))
            variant.matches += [match] if match else []
            variant.counts = self._streams[name].counts if name in self._streams else {}
        replay.frame_names.append(frame.name)
        replay.stamps_ns.append(frame.stamp_ns)
        replay.frames.append({"time_s": frame.time_s or 0.0, "labelled": bool(truth)})
        if with_quality:
            self._quality_at_s = frame.time_s or 0.0
        if truth and (detector := self._pipelines[RAW].detector):
            needed = tiles_needed(truth, raw_bgr.shape[1::-1], detector.card.input_wh)
            replay.objects_by_tiles.update(needed.tolist())

    def _process(
        self, name: str, image_bgr: Pixels, decoded: _Decoded
    ) -> tuple[dict[str, float], Detections, FrameMatch | None]:
        pipeline, truth, row = self._pipelines[name], decoded.truth, {}
        result = (self._weak_twins[name] if truth else pipeline).process(
            image_bgr, decoded.frame.time_s, stream=self._streams[name]
        )
        image_bgr, published = result.enhanced_bgr, _published(result.detections, pipeline)
        # Another program's time is unknown.
        if name not in self._settings.external:
            stages_ms = {"decode": decoded.decode_ms, **result.stage_ms}
            row = {f"{stage}_ms": ms for stage, ms in stages_ms.items()}
            row["total_ms"] = sum(stages_ms.values())
        row |= zip(("mean_b", "mean_g", "mean_r"), cv2.mean(image_bgr), strict=False)
        if pipeline.detector:
            row["detections"] = len(published)
        if decoded.with_quality:
            row |= measure_quality(image_bgr, decoded.reference_bgr)
        match = truth and self._matcher.match(within_limit(result.detections, pipeline), truth)
        self._keep_pictures(name, image_bgr, published, decoded, _badness(row, match))
        return row, published, match

    def _keep_pictures(
        self,
        name: str,
        image_bgr: Pixels,
        published: Detections,
        decoded: _Decoded,
        badness: tuple[tuple[int, float], str] | None,
    ) -> None:
        index, kept = len(self._replay.frame_names), self._replay.variants[name].gallery
        frame, truth = decoded.frame, decoded.truth

        def picture(
            side_px: int, judged: bool = False, with_reference: bool = False, caption: str = ""
        ) -> gallery.Picture:
            boxes = gallery.detected_boxes(published)
            if judged and truth:
                boxes = gallery.judged_boxes(published, truth, self._matcher)
            shown = [image_bgr, decoded.reference_bgr if with_reference else None]
            jpegs = [gallery.preview_jpeg(each, side_px) for each in shown if each is not None]
            return gallery.Picture(index, image_bgr.shape[1::-1], boxes, caption, *jpegs)

        large, small = gallery.PREVIEW_SIDE_PX, gallery.THUMBNAIL_SIDE_PX
        kept.samples.consider_frame(index, (), lambda: picture(large, with_reference=name == RAW))
        kept.peaks.consider_frame(index, (len(published),), lambda: picture(small))
        if badness:
            scene = frame.name if frame.time_s is None else frame.time_s // SCENE_S
            kept.worst.consider(scene, badness[0], lambda: picture(large, True, True, badness[1]))

    def _truth(self, name: str, raw_bgr: Pixels) -> GroundTruth | None:
        try:
            return self._matcher.truth(self._job.labels.by_name[name], raw_bgr.shape[1::-1])
        except InputError as error:
            log.warning("%s It is not scored.", error)
            return None


def _reference(path: Path, frame: Frame, raw_bgr: Pixels) -> Pixels | None:
    try:
        reference_bgr = read_image_bgr(path)
        checked(reference_bgr, raw_bgr)
    except FrameError as error:
        log.warning("Frame %s is not compared with %s. %s", frame.name, path.name, error)
        return None
    return reference_bgr


def _badness(
    row: Mapping[str, float], match: FrameMatch | None
) -> tuple[tuple[int, float], str] | None:
    """The strength of the evidence (labels, a reference, neither), how bad it is, and a caption."""
    if match and match.error_count:
        return (2, match.error_count), f"Errors: {match.error_count}"
    if "psnr" in row:
        return (1, -row["psnr"]), f"PSNR {row['psnr']:.1f} dB"
    if "uiqm" in row:
        return (0, -row["uiqm"]), f"UIQM {row['uiqm']:.2f}"
    return None
