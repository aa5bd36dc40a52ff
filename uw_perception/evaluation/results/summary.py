"""All inputs' measurements, as `Results`."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.evaluation.detection.scores import DetectionScores, mean_of_known
from uw_perception.evaluation.metrics import psnr_of_mse, streams
from uw_perception.evaluation.metrics.quality import EXACT_MATCH_DB
from uw_perception.evaluation.planning.plan import Plan
from uw_perception.evaluation.planning.settings import RAW, RECORDED, Settings
from uw_perception.evaluation.replay.measurements import Replay
from uw_perception.evaluation.results.comparison import Comparison
from uw_perception.evaluation.results.measures import FLICKER, POOLED_PSNR, QUALITY, STAGES, UIQM
from uw_perception.evaluation.results.schema import (
    Coverage,
    InputResult,
    Percentiles,
    Ranking,
    ReportedSettings,
    Results,
    StreamResult,
    VariantResult,
)
from uw_perception.options import DEFAULT_MIN_SCORE

# With this share of the objects too small, tiles are worth their time.
SMALL_PERCENT = 25
MAX_NAMED = 5


def summarise(replays: Sequence[Replay], plan: Plan, stopped: bool, parallel: bool) -> Results:
    settings, used = plan.settings, [replay for replay in replays if replay.frame_names]
    names = dict.fromkeys(name for replay in used for name in replay.variants)
    variants = {name: _variant(used, name, settings) for name in names}
    comparison = Comparison(used, {n: _scores(used, n, settings) for n in settings.enhancers})
    for name in list(settings.enhancers)[1:]:
        variants[name] = replace(variants[name], versus_raw=comparison.versus_raw(name))
    ranking, inputs = comparison.ranking(variants), [_input(each, settings) for each in replays]

    orphans = {
        "Labels": plan.label_names.difference(*(replay.used_labels for replay in replays)),
        "References": plan.reference_names.difference(*(r.used_references for r in replays)),
    }
    notes = [
        f"{what} with no frame: {len(left)}, such as {', '.join(sorted(left)[:MAX_NAMED])}."
        for what, left in orphans.items()
        if left and not stopped
    ]
    coverage = None
    if any(each.labelled for each in inputs):
        unlabelled = sum(each.frames - each.labelled for each in inputs)
        objects = sum((replay.objects_by_tiles for replay in used), Counter[int]())
        small = _small_objects(objects, settings.options.tiles)
        coverage = Coverage(unlabelled, None if stopped else len(orphans["Labels"]), *small)
    reported = _reported(settings, ranking, parallel)
    return Results(stopped, reported, variants, inputs, ranking, coverage, [*plan.notes, *notes])


def _reported(settings: Settings, ranking: Ranking | None, parallel: bool) -> ReportedSettings:
    featured, options = list(settings.enhancers)[:2][-1], settings.options
    if ranking and ranking.measure != UIQM.key:
        featured = next(
            n for n in (ranking.choice, *ranking.tied, *ranking.order) if n and n != RAW
        )
    usual = DEFAULT_MIN_SCORE if options.min_score is None else options.min_score
    scores = set(settings.min_scores.values()) or {usual}
    return ReportedSettings(
        enhancers=settings.enhancers,
        featured=featured,
        detector=options.detector if settings.min_scores else None,
        min_score=scores.pop() if len(scores) == 1 else None,
        min_scores=settings.min_scores,
        classes=settings.classes,
        similar=settings.similar,
        detector_trained_on=settings.trained_on,
        outside=list(settings.external),
        parallel=parallel,
    )


def _small_objects(objects_by_tiles: Counter[int], tiles: int) -> tuple[float, int | None]:
    """Their share, and the `tiles` at which nine in ten objects are large enough."""
    needed = np.sort(list(objects_by_tiles.elements()))
    percent = 100 * mean_of_known(needed > tiles)
    return percent, int(needed[int(0.9 * len(needed))]) if percent >= SMALL_PERCENT else None


def column(replays: Sequence[Replay], variant: str, name: str) -> Floats:
    """A measure's value in each frame."""
    if name == FLICKER.key:
        return np.concatenate([_flicker(replay, variant) for replay in replays])
    return np.concatenate([replay.variants[variant].table[name] for replay in replays])


def _flicker(replay: Replay, variant: str) -> Floats:
    means_bgr = np.column_stack([replay.variants[variant].table[f"mean_{c}"] for c in "bgr"])
    return streams.flicker_levels(means_bgr, replay.frames["time_s"])


def _scores(replays: Sequence[Replay], variant: str, settings: Settings) -> DetectionScores | None:
    matches = [match for replay in replays for match in replay.variants[variant].matches]
    return DetectionScores(settings.classes, matches) if matches else None


def _variant(replays: Sequence[Replay], name: str, settings: Settings) -> VariantResult:
    replays = [replay for replay in replays if name in replay.variants]
    quality = {each.key: mean_of_known(column(replays, name, each.key)) for each in QUALITY}
    quality[POOLED_PSNR.key] = min(psnr_of_mse(quality["mse"]), EXACT_MATCH_DB)
    times_ms = {stage: column(replays, name, f"{stage}_ms") for stage in STAGES}
    scores = _scores(replays, name, settings)
    return VariantResult(
        frames=sum(len(replay.frame_names) for replay in replays),
        detections_per_frame=mean_of_known(column(replays, name, "detections")),
        quality=quality,
        detection=scores.summary() if scores else None,
        latency_ms={
            stage: Percentiles(*np.nanpercentile(values, (50, 95, 99)))
            for stage, values in times_ms.items()
            if not np.isnan(values).all()
        },
        stream=_stream([replay for replay in replays if replay.is_stream], name),
    )


def _stream(replays: Sequence[Replay], name: str) -> StreamResult | None:
    if not replays:
        return None
    arrivals_s = [streams.elapsed_s(replay.frames["time_s"]) for replay in replays]
    steps_s = np.concatenate([np.diff(each) for each in arrivals_s])
    if name == RECORDED:
        dropped = column(replays, name, "dropped").sum()
    else:
        dropped = sum(
            streams.count_drops(each, replay.variants[name].table["total_ms"] / 1000)
            for each, replay in zip(arrivals_s, replays, strict=True)
        )
    return StreamResult(
        camera_hz=1 / float(np.median(steps_s)) if len(steps_s) else math.nan,
        counts=dict(sum((Counter(r.variants[name].counts) for r in replays), Counter[str]())),
        dropped=dropped,
        dropped_percent=100 * dropped / sum(map(len, arrivals_s)),
        flicker_levels=mean_of_known(column(replays, name, FLICKER.key)),
    )


def _input(replay: Replay, settings: Settings) -> InputResult:
    variants = {n: _variant([replay], n, settings) for n in replay.variants if replay.frame_names}
    return InputResult(
        name=replay.name,
        complete=replay.complete,
        error=replay.error,
        frames=len(replay.frame_names),
        skipped=replay.skipped,
        labelled=int(replay.frames["labelled"].sum()),
        referenced=int(np.isfinite(column([replay], RAW, "mse")).sum()) if variants else 0,
        backend=replay.backend,
        hardware=replay.hardware,
        notes=replay.notes,
        variants=variants,
    )
