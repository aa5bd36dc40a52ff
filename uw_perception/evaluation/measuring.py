"""Each frame through each variant's pipeline, and what is measured on the results."""

import logging
import math
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import cv2

from uw_perception.common.arrays import Pixels
from uw_perception.detect.detections import Detections
from uw_perception.errors import FrameError, InputError
from uw_perception.evaluation import metrics
from uw_perception.evaluation.detection.matching import FrameMatch, Matcher, Outcome, Truth
from uw_perception.evaluation.detection.pictures import LOWEST_SCORE
from uw_perception.evaluation.gallery import DrawnBox, Picture, preview_jpeg
from uw_perception.evaluation.job import RECORDED, Job, Replay, Settings, Variant
from uw_perception.evaluation.metrics.checks import checked
from uw_perception.evaluation.outside import picture_for
from uw_perception.evaluation.recorded import RecordedAnswers
from uw_perception.frames.frame import Frame
from uw_perception.frames.images import read_image_bgr
from uw_perception.pipeline import Pipeline

log = logging.getLogger(__name__)
EXACT_MATCH_DB = 100.0
# Neighbouring frames score alike, and UIQM costs more than the pipeline does.
QUALITY_INTERVAL_S = 0.5
SAMPLES_PER_INPUT = 3
# Frames this close show the same animals, so they are not separate evidence.
SCENE_S = 2.0


class Measurer:
    def __init__(
        self,
        job: Job,
        settings: Settings,
        pipelines: Mapping[str, Pipeline],
        answers: RecordedAnswers | None,
        replay: Replay,
    ) -> None:
        self._job, self._settings, self._pipelines = job, settings, pipelines
        self._answers, self._replay = answers, replay
        self._matcher = Matcher(settings.classes, settings.similar, settings.min_score)
        self._quality_at_s = -math.inf
        replay.variants = {name: Variant() for name in [*pipelines, *[RECORDED] * bool(answers)]}

    def measure(self, frame: Frame) -> None:
        """A frame that raises FrameError leaves no trace, so the variants stay paired."""
        started_s = time.perf_counter()
        raw_bgr = frame.decode_bgr()
        decode_ms = 1000 * (time.perf_counter() - started_s)
        truth, reference_bgr = self._truth(frame, raw_bgr), self._reference(frame, raw_bgr)
        since_s = math.inf if frame.time_s is None else abs(frame.time_s - self._quality_at_s)
        with_quality = bool(truth) or reference_bgr is not None or since_s >= QUALITY_INTERVAL_S
        replay, min_score = self._replay, self._settings.min_score
        position = (len(replay.frame_names) + 1) * SAMPLES_PER_INPUT / (self._job.frame_count or 1)
        is_sample = len(replay.gallery.samples) + 0.5 <= min(position, SAMPLES_PER_INPUT)

        outside = self._settings.outside.items()
        ready_bgr = {name: picture_for(frame, raw_bgr, name, paths) for name, paths in outside}
        rows, found, previews = {}, {}, {}
        for name, pipeline in self._pipelines.items():
            lowest = min(LOWEST_SCORE, min_score) if truth else min_score
            pipeline = pipeline.with_options(min_score=lowest)
            result = pipeline.process(ready_bgr.get(name, raw_bgr), frame.time_s)
            image_bgr, found[name] = result.enhanced_bgr, result.detections
            stages_ms = {"decode": decode_ms, **result.stage_ms}
            row = rows[name] = {f"{stage}_ms": ms for stage, ms in stages_ms.items()}
            row["total_ms"] = sum(stages_ms.values())
            if name in ready_bgr:
                # The other program's time is unknown.
                row.clear()
            row |= zip(("mean_b", "mean_g", "mean_r"), cv2.mean(image_bgr), strict=False)
            if pipeline.detector:
                row["detections"] = (result.detections.scores >= min_score).sum()
            if with_quality:
                row |= measure_quality(image_bgr, reference_bgr)
            if is_sample:
                previews[name] = preview_jpeg(image_bgr)
            if name == self._settings.featured:
                featured_bgr = image_bgr
        if self._answers:
            found[RECORDED], rows[RECORDED] = self._answers.measure(frame)

        matches = {name: self._matcher.match(each, truth) for name, each in found.items() if truth}
        for name, variant in replay.variants.items():
            if truth:
                variant.matches.append(matches[name])
                rows[name]["errors"] = matches[name].error_count
            variant.table.append(rows[name])
            if name in self._pipelines:
                variant.counts = self._pipelines[name].stream.counts
        replay.frame_names.append(frame.name)
        replay.stamps_ns.append(frame.stamp_ns)
        replay.frames.append({"time_s": frame.time_s or 0.0, "labelled": bool(truth)})
        if with_quality:
            self._quality_at_s = frame.time_s or 0.0
        if is_sample:
            replay.gallery.samples.append(Picture(frame.name, raw_bgr.shape[1::-1], previews))
        name = self._settings.featured
        if ranking := _badness(rows[name]):
            parts = (featured_bgr, found[name], truth, matches.get(name), ranking[1])
            scene = frame.name if frame.time_s is None else frame.time_s // SCENE_S
            replay.gallery.consider(ranking[0], scene, partial(self._picture, frame, *parts))

    def _truth(self, frame: Frame, raw_bgr: Pixels) -> Truth | None:
        annotation = self._job.labels.find(frame.name, frame.stamp_ns)
        try:
            return self._matcher.truth(annotation, raw_bgr.shape[1::-1]) if annotation else None
        except InputError as error:
            log.warning("%s It is not scored.", error)
            return None

    def _reference(self, frame: Frame, raw_bgr: Pixels) -> Pixels | None:
        if not (path := self._job.references.find(frame.name, frame.stamp_ns)):
            return None
        try:
            reference_bgr = read_image_bgr(path)
            checked(reference_bgr, raw_bgr)
        except FrameError as error:
            log.warning("Frame %s is not compared with %s. %s", frame.name, path.name, error)
            return None
        return reference_bgr

    def _picture(
        self,
        frame: Frame,
        image_bgr: Pixels,
        found: Detections,
        truth: Truth | None,
        match: FrameMatch | None,
        caption: str,
    ) -> Picture:
        classes, boxes = self._matcher.classes, []
        rows, kinds = found.rows(), ["found"] * len(found)
        if truth and match:
            labelled = zip(truth.class_ids, truth.boxes_xyxy.tolist(), strict=True)
            boxes = [DrawnBox("label", classes[i], corners) for i, corners in labelled]
            rows = [row for row in rows if row[2] in classes]
            kinds = [
                "false" if o >= Outcome.LOCALISATION else "found" for o in match.found["outcome"]
            ]
        boxes += [
            DrawnBox(kind, f"{label} {score:.2f}", corners)
            for kind, (corners, score, label) in zip(kinds, rows, strict=True)
            if score >= self._settings.min_score
        ]
        jpegs = {self._settings.featured: preview_jpeg(image_bgr)}
        return Picture(frame.name, image_bgr.shape[1::-1], jpegs, tuple(boxes), caption)


def measure_quality(image_bgr: Pixels, reference_bgr: Pixels | None) -> dict[str, float]:
    row = {"uciqe": metrics.uciqe(image_bgr)}
    if reference_bgr is not None:
        row["mse"] = metrics.mse(reference_bgr, image_bgr)
        row["psnr"] = min(metrics.psnr_of_mse(row["mse"]), EXACT_MATCH_DB)
    # The rest need a window or a block, which a tiny frame does not hold.
    with suppress(FrameError):
        parts = metrics.uiqm_parts(image_bgr)
        row |= {"uiqm": parts.uiqm, **parts._asdict()}
        if reference_bgr is not None:
            row["ssim"] = metrics.ssim(reference_bgr, image_bgr)
            row["pcqi"] = metrics.pcqi(reference_bgr, image_bgr)
    return row


def _badness(row: Mapping[str, float]) -> tuple[tuple[int, float], str] | None:
    if row.get("errors"):
        return (2, row["errors"]), f"{row['errors']} missed, false or misnamed"
    if "psnr" in row:
        return (1, -row["psnr"]), f"PSNR {row['psnr']:.1f} dB"
    if "uiqm" in row:
        return (0, -row["uiqm"]), f"UIQM {row['uiqm']:.2f}"
    return None
