"""The results as tables of text, for the terminal and the page alike."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from uw_perception.evaluation.detection.scores import (
    AveragePrecisions,
    ClassSummary,
    DetectionSummary,
)
from uw_perception.evaluation.planning.settings import RECORDED
from uw_perception.evaluation.results.measures import FLICKER, MEASURES, QUALITY, Measure
from uw_perception.evaluation.results.schema import InputResult, Ranking, Results, VariantResult
from uw_perception.pages.tables import TextTable

UNKNOWN = "–"
HEADLINES = [each for each in MEASURES.values() if each.headline]
FINDINGS = {"higher": "higher", "lower": "lower", "unclear": "tie"}
Item = TypeVar("Item")


def _text(value: float, decimals: int = 0) -> str:
    return UNKNOWN if math.isnan(value) else f"{value:.{decimals}f}"


def _tabulate(
    title: str, items: Mapping[str, Item], cells: Callable[[Item], Mapping[str, str]]
) -> TextTable:
    """`cells` gives an item's, by heading. Columns in which nothing was measured are left out."""
    rows = {name: cells(item) for name, item in items.items()}
    headings = dict.fromkeys(heading for row in rows.values() for heading in row)
    kept = [h for h in headings if any(row.get(h, UNKNOWN) != UNKNOWN for row in rows.values())]
    body = [[name, *(row.get(h, UNKNOWN) for h in kept)] for name, row in rows.items()]
    return TextTable([title, *kept], body)


def _measured(variant: VariantResult, measures: Iterable[Measure]) -> dict[str, str]:
    return {each.heading: _text(each.read(variant), each.decimals) for each in measures}


def ranked(results: Results) -> dict[str, VariantResult]:
    order = results.ranking.order if results.ranking else ()
    return {name: results.variants[name] for name in (*order, *results.variants)}


def _advice(ranking: Ranking) -> dict[str, str]:
    advice = dict.fromkeys(ranking.tied, "tie") | dict.fromkeys(ranking.ruled_out, "ruled out")
    return advice | {ranking.choice: "use this"} if ranking.choice else {}


def overview(results: Results) -> TextTable:
    advice = _advice(results.ranking) if results.ranking else {}

    def cells(name: str) -> dict[str, str]:
        return {"Advice": advice.get(name, UNKNOWN), **_measured(results.variants[name], HEADLINES)}

    return _tabulate("Frames", {name: name for name in ranked(results)}, cells)


def quality(results: Results) -> TextTable:
    variants = {name: each for name, each in ranked(results).items() if name != RECORDED}
    return _tabulate("Frames", variants, lambda each: _measured(each, (*QUALITY, FLICKER)))


def gains(results: Results) -> TextTable:
    def cells(variant: VariantResult) -> dict[str, str]:
        texts = {}
        for key, each in (variant.versus_raw or {}).items():
            change, _, interval = each.describe(MEASURES[key].decimals).partition(" ")
            finding = f"{FINDINGS[each.finding]}\n{interval}" if interval else "too few"
            texts[MEASURES[key].heading] = f"{change}, {finding}"
        return texts

    return _tabulate("Frames", {n: v for n, v in ranked(results).items() if v.versus_raw}, cells)


def classes(detection: DetectionSummary) -> TextTable:
    def cells(each: AveragePrecisions) -> dict[str, str]:
        aps = {"VOC AP50": each.voc_ap50, "COCO AP": each.coco_ap, "Small": each.coco_ap_small}
        aps |= {"Medium": each.coco_ap_medium, "Large": each.coco_ap_large}
        texts = {heading: _text(ap, 1) for heading, ap in aps.items()}
        if not isinstance(each, ClassSummary):
            return texts
        if best := each.best_threshold:
            at_best = {"Best threshold": best.min_score, "F1": best.f1}
            at_best |= {"Precision": best.precision, "Recall": best.recall}
            texts |= {heading: _text(value, 2) for heading, value in at_best.items()}
        return {"Objects": str(each.objects), **texts}

    rows: dict[str, AveragePrecisions] = {**detection.classes, "(mean)": detection}
    return _tabulate("Class", rows, cells)


def confusion(detection: DetectionSummary) -> TextTable:
    names = list(detection.classes)
    rows = zip([*names, "(background)"], detection.confusion, strict=True)
    return TextTable(["Label ↓ Found →", *names, "(missed)"], [[n, *map(str, r)] for n, r in rows])


def counts(results: Results) -> TextTable:
    found = {n: v.stream.counts for n, v in ranked(results).items() if v.stream and n != RECORDED}
    labels = sorted({label for each in found.values() for label in each})
    return _tabulate("Frames", found, lambda each: {c: str(each.get(c, 0)) for c in labels})


def latency(variant: VariantResult) -> TextTable:
    return _tabulate(
        "Stage",
        variant.latency_ms,
        lambda times: {f"{name} ms": _text(ms, 2) for name, ms in vars(times).items()},
    )


def inputs(results: Results) -> TextTable:
    def cells(each: InputResult) -> dict[str, str]:
        frames = {"Frames": each.frames, "Skipped": each.skipped}
        if results.labels:
            frames |= {"Labelled": each.labelled, "Unlabelled": each.frames - each.labelled}
        if any(other.referenced for other in results.inputs):
            frames["With a reference"] = each.referenced
        variant = each.variants.get(results.settings.featured)
        measured = _measured(variant, HEADLINES) if variant else {}
        return {heading: str(count) for heading, count in frames.items()} | measured

    return _tabulate("Input", {each.name: each for each in results.inputs}, cells)
