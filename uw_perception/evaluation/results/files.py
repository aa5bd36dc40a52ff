"""`results.json`, `frames.csv`, and the options with the best thresholds."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from uw_perception.evaluation.planning.settings import RAW, Settings
from uw_perception.evaluation.replay.measurements import Replay
from uw_perception.evaluation.results.measures import METHODS, POOLED_PSNR, QUALITY, STAGES
from uw_perception.evaluation.results.schema import Results
from uw_perception.evaluation.results.summary import column
from uw_perception.evaluation.results.verdict import verdict
from uw_perception.options import Options
from uw_perception.pages.tables import csv_bytes

RESULTS_FORMAT = 1
# Further digits vary with the number of threads.
DECIMALS = 6
CSV_MEASURES = (
    "detections", "errors", *(each.key for each in QUALITY if each is not POOLED_PSNR),
    "flicker_levels", *(f"{stage}_ms" for stage in STAGES), "dropped",
)  # fmt: skip


def results_json(results: Results) -> bytes:
    body = {"format": RESULTS_FORMAT, "verdict": verdict(results), **asdict(results)}
    of_inputs = [variant for each in body["inputs"] for variant in each["variants"].values()]
    for variant in [*body["variants"].values(), *of_inputs]:
        if variant["versus_raw"] is None:
            del variant["versus_raw"]
    # Each input's curves would be most of the file.
    for detection in filter(None, (variant["detection"] for variant in of_inputs)):
        del detection["classes"], detection["confusion"]
    # JSON has no NaN, so what was not measured becomes null.
    rounded = json.loads(
        json.dumps(body | {"methods": METHODS}),
        parse_constant=lambda _: None,
        parse_float=lambda number: round(float(number), DECIMALS),
    )
    return json.dumps(rounded, indent=1).encode()


def frames_csv(replays: Sequence[Replay]) -> bytes:
    def rows(replay: Replay, variant: str) -> Iterator[list[object]]:
        columns = [column([replay], variant, measure).tolist() for measure in CSV_MEASURES]
        for frame, stamp_ns, *row in zip(
            replay.frame_names, replay.stamps_ns, *columns, strict=True
        ):
            values = ["" if math.isnan(value) else round(value, 4) for value in row]
            yield [replay.name, frame, stamp_ns, variant, *values]

    return csv_bytes(
        ["input", "frame", "stamp_ns", "variant", *CSV_MEASURES],
        (row for r in replays if r.frame_names for name in r.variants for row in rows(r, name)),
    )


def best_options(results: Results, settings: Settings) -> Options | None:
    """The best enhancer that a vehicle can run, with each class's threshold of highest F1."""
    order = results.ranking.order if results.ranking else ()
    names = [results.settings.featured, *(name for name in order if name != RAW), RAW]
    name = next(name for name in names if name not in settings.external)
    if not (detection := results.variants[name].detection):
        return None
    # Rounded down, so that the detection that set a threshold still passes it.
    best = {
        label.casefold(): (label, math.floor(each.best_threshold.min_score * 1e6) / 1e6)
        for label, each in detection.classes.items()
        if each.best_threshold
    }
    others = [pair for pair in settings.options.class_min_scores if pair[0].casefold() not in best]
    scores, enhancer = (*best.values(), *others), settings.enhancers[name] or "none"
    return replace(settings.options, enhancer=enhancer, class_min_scores=scores)
