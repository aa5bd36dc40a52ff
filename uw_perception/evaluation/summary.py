"""All inputs' measurements, as the content of `results.json`. NaN is "not measured"."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from uw_perception.common.arrays import Floats, Ints
from uw_perception.evaluation import metrics, streams
from uw_perception.evaluation.bootstrap import RESAMPLES, paired_interval
from uw_perception.evaluation.detection.pictures import LOWEST_SCORE, ap50_gain
from uw_perception.evaluation.detection.scores import DetectionScores, mean_of_known
from uw_perception.evaluation.job import RAW, RECORDED, Replay, Settings
from uw_perception.evaluation.measuring import EXACT_MATCH_DB, SCENE_S

QUALITY = ("mse", "psnr", "ssim", "pcqi", "uiqm", "uicm", "uism", "uiconm", "uciqe")
COMPARED = ("psnr", "ssim", "pcqi", "uiqm", "uciqe", "detections")
STAGES = ("decode", "load", "predict", "apply", "detect", "select", "track", "total")
METHODS = {
    **metrics.VARIANTS,
    "voc_ap50": f"Pascal VOC at IoU 0.5, area under all points, scores from {LOWEST_SCORE}",
    "coco_ap": "COCO, 101 recalls, IoU 0.5 to 0.95; small is under 32² and large over 96² pixels",
    "false_positives": "Hoiem et al.: among as many top detections as the class has objects",
    "confusion": "rows are labels and columns detections, at IoU 0.5; the last of each is 'none'",
    "flicker_levels": "mean distance of a frame's mean colour from halfway between its neighbours'",
    "counts": "distinct tracks; an animal that leaves the view and comes back counts again",
    "dropped": "replayed times against the stamps, newest frame first; recorded: no answer",
    "latency_ms": "replayed: decoding and the pipeline, with no transport; recorded: from the "
    "frame's stamp to the answer's recording, or from the frame's recording if the clocks differ",
    "versus_raw": f"paired bootstrap, {RESAMPLES} draws of images or of {SCENE_S:g} s of a stream; "
    "95% percentile intervals, widened for the number of enhancers (Bonferroni)",
}


def summarise(replays: Sequence[Replay], settings: Settings) -> dict[str, Any]:
    used = [replay for replay in replays if replay.frame_names]
    names = dict.fromkeys(name for replay in used for name in replay.variants)
    variants = {name: _variant(used, name, settings) for name in names}
    for name in names.keys() - {RAW, RECORDED}:
        variants[name]["versus_raw"] = _versus_raw(used, name, settings)
    return {"variants": variants, "inputs": [_input(replay, settings) for replay in replays]}


def column(replays: Sequence[Replay], variant: str, name: str) -> Floats:
    if name == "flicker_levels":
        return np.concatenate([_flicker(replay, variant) for replay in replays])
    return np.concatenate([replay.variants[variant].table[name] for replay in replays])


def _flicker(replay: Replay, variant: str) -> Floats:
    means_bgr = np.column_stack([replay.variants[variant].table[f"mean_{c}"] for c in "bgr"])
    return streams.flicker_levels(means_bgr, replay.frames["time_s"])


def _scores(replays: Sequence[Replay], variant: str, settings: Settings) -> DetectionScores | None:
    matches = [match for replay in replays for match in replay.variants[variant].matches]
    return DetectionScores(settings.classes, matches) if matches else None


def _variant(replays: Sequence[Replay], name: str, settings: Settings) -> dict[str, Any]:
    replays = [replay for replay in replays if name in replay.variants]
    quality = {key: mean_of_known(column(replays, name, key)) for key in QUALITY}
    quality["psnr_pooled"] = min(metrics.psnr_of_mse(quality["mse"]), EXACT_MATCH_DB)
    latency = {s: streams.percentiles_ms(column(replays, name, f"{s}_ms")) for s in STAGES}
    scores = _scores(replays, name, settings)
    return {
        "frames": sum(len(replay.frame_names) for replay in replays),
        "detections_per_frame": mean_of_known(column(replays, name, "detections")),
        "quality": quality,
        "detection": scores and scores.summary(),
        "latency_ms": {stage: values for stage, values in latency.items() if values},
        "stream": _stream([replay for replay in replays if replay.is_stream], name),
    }


def _stream(replays: Sequence[Replay], name: str) -> dict[str, Any] | None:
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
    return {
        "camera_hz": 1 / np.median(steps_s) if len(steps_s) else np.nan,
        "counts": sum((Counter(r.variants[name].counts) for r in replays), Counter()),
        "dropped": dropped,
        "dropped_percent": 100 * dropped / sum(map(len, arrivals_s)),
        "flicker_levels": mean_of_known(column(replays, name, "flicker_levels")),
    }


def _groups(replays: Sequence[Replay]) -> Ints:
    groups = [np.array([-1])]
    for replay in replays:
        times_s = replay.frames["time_s"]
        own = streams.elapsed_s(times_s) // SCENE_S if replay.is_stream else np.arange(len(times_s))
        groups.append(groups[-1][-1] + 1 + own.astype(int))
    return np.concatenate(groups[1:])


def _versus_raw(replays: Sequence[Replay], name: str, settings: Settings) -> dict[str, Any]:
    groups, comparisons, intervals = _groups(replays), len(settings.enhancers) - 1, {}
    ours, raw = _scores(replays, name, settings), _scores(replays, RAW, settings)
    if ours and raw:
        labelled = np.concatenate([replay.frames["labelled"] for replay in replays]) > 0
        intervals["voc_ap50"] = ap50_gain(ours, raw, groups[labelled].tolist(), comparisons)
    for key in COMPARED:
        gains = column(replays, name, key) - column(replays, RAW, key)
        if (known := ~np.isnan(gains)).any():
            intervals[key] = _mean_interval(gains[known], groups[known], comparisons)
    return intervals


def _mean_interval(gains: Floats, groups: Ints, comparisons: int) -> dict[str, Any]:
    ids, members, counts = np.unique(groups, return_inverse=True, return_counts=True)
    sums = np.bincount(members, gains)
    return paired_interval(lambda w: float(w @ sums / (w @ counts)), ids, comparisons)


def _input(replay: Replay, settings: Settings) -> dict[str, Any]:
    variants = {n: _variant([replay], n, settings) for n in replay.variants if replay.frame_names}
    for variant in variants.values():
        if variant["detection"]:
            del variant["detection"]["classes"], variant["detection"]["confusion"]
    compared = replay.variants[RAW].table["mse"] if variants else np.zeros(0)
    return {
        "name": replay.name,
        "complete": replay.complete,
        "error": replay.error,
        "frames": len(replay.frame_names),
        "skipped": replay.skipped,
        "labelled": int(replay.frames["labelled"].sum()),
        "referenced": int(np.isfinite(compared).sum()),
        "backend": replay.backend,
        "hardware": replay.hardware,
        "notes": replay.notes,
        "variants": variants,
    }
