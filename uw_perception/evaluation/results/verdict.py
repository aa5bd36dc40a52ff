"""The results in a few sentences: what to use, where it fails, and whether it keeps up."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from uw_perception.evaluation.metrics.bootstrap import MIN_GROUPS
from uw_perception.evaluation.planning.settings import RAW, RECORDED
from uw_perception.evaluation.replay.measuring import SCENE_S
from uw_perception.evaluation.results.measures import AP50, LATENCY, MEASURES, PSNR, UIQM
from uw_perception.evaluation.results.schema import Ranking, Results

KEEPS_UP_PERCENT = 1.0
# Lower than a detector scores on labels that are of its frames, if it knows the classes at all.
SUSPECT_AP50 = 5.0
FEW_OBJECTS = 20
MAX_DETAILED = 4
MEASURE_NAMES = {AP50.key: "AP50", PSNR.key: "PSNR in dB", UIQM.key: "UIQM"}
CAUSES = {
    "localisation": "boxes that are misplaced or doubled",
    "similar_class": "similar classes",
    "other_class": "other classes",
    "background": "background, or objects that the labels lack",
}


def verdict(results: Results) -> list[str]:
    ranking = results.ranking
    return [
        *_gaps(results),
        *([*_advice(results, ranking), *_changes(results, ranking)] if ranking else ()),
        *_fairness(results),
        *_failures(results),
        *_speed(results),
    ]


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _gaps(results: Results) -> Iterator[str]:
    inputs, labels = results.inputs, results.labels
    if results.stopped:
        yield f"Stopped early: these results cover {sum(each.frames for each in inputs)} frames."
    if failed := sum(bool(each.error) for each in inputs):
        yield f"{failed} of {len(inputs)} inputs failed; the notes give the cause."
    if labels and labels.orphan_labels:
        yield (
            f"Labels with no frame, which are left out: {labels.orphan_labels}. Check that the "
            "labels are of this footage; the notes name some."
        )
    if labels and labels.unlabelled_frames:
        yield (
            f"Unlabelled frames, which are left out of AP: {labels.unlabelled_frames} of "
            f"{sum(each.frames for each in inputs)}. A frame with no objects needs an empty label."
        )
    if count := len(results.notes) + sum(len(each.notes) for each in inputs):
        yield f"Notes on what was skipped or assumed: {count}."


def _advice(results: Results, ranking: Ranking) -> Iterator[str]:
    measure, label = MEASURES[ranking.measure], MEASURE_NAMES[ranking.measure]
    variants, best, choice = results.variants, ranking.order[0], ranking.choice

    def scored(name: str) -> str:
        return f"{name} ({measure.text(variants[name])})"

    if measure is UIQM:
        yield (
            f"A choice needs labels or references. {scored(best)} has the highest UIQM, but UIQM "
            "also rewards colours that are not true."
        )
    elif not choice:
        kind = "labels" if measure is AP50 else "references"
        unit = f"{SCENE_S:g} s stretches of video" if variants[RAW].stream else "images"
        yield (
            f"Too few {unit} with {kind} to tell which is best: only {ranking.scenes}, and at "
            f"least {MIN_GROUPS} are needed. So far, {scored(best)} has the highest {label}."
        )
    else:
        purpose = "detection" if measure is AP50 else "the picture"
        what = "raw frames (enhancer: none)" if choice == RAW else choice
        why = "the highest" if choice == best else f"and {scored(best)} is much slower"
        yield f"Use {what} for {purpose}: its {label} is {measure.text(variants[choice])}, {why}."
    if ranking.tied:
        yield (
            f"It is a tie with {_listed([scored(name) for name in ranking.tied])}: on these "
            "frames, the difference may be chance."
        )
    if choice == RAW and ranking.tied:
        yield f"If you want an enhanced picture, use {ranking.tied[0]}."
    if ranking.ruled_out:
        names = _listed([scored(name) for name in ranking.ruled_out])
        yield f"Ruled out, with a clearly lower {label}: {names}."
        prettiest = max(ranking.order, key=lambda name: UIQM.read(variants[name]))
        if prettiest in ranking.ruled_out and prettiest != RAW:
            yield f"{prettiest} has the highest UIQM, but that is no reason to use it."
    if measure is not AP50:
        yield "Without labels, this does not show whether the detector gains."


def _changes(results: Results, ranking: Ranking) -> Iterator[str]:
    decimals = MEASURES[ranking.measure].decimals
    changes = [
        f"{name} {versus[ranking.measure].describe(decimals)}"
        for name in ranking.order
        if (versus := results.variants[name].versus_raw)
    ]
    more = "; the report's table has the rest" if len(changes) > MAX_DETAILED else ""
    label = MEASURE_NAMES[ranking.measure]
    yield f"{label} against raw frames: {', '.join(changes[:MAX_DETAILED])}{more}."
    if ranking.scenes >= MIN_GROUPS:
        yield (
            "Each range in brackets is a 95% confidence interval: the true change probably lies in "
            "it. One that includes 0 is a tie with raw frames."
        )


def _fairness(results: Results) -> Iterator[str]:
    if not results.settings.detector:
        return
    match results.settings.detector_trained_on:
        case None:
            yield "The detector does not say which enhancer it was trained on."
        case "none":
            yield "The detector was trained on raw frames, which favours them."
        case name:
            yield f"The detector was trained on the output of {name}, which favours that enhancer."


def _failures(results: Results) -> Iterator[str]:
    name, labels = results.settings.featured, results.labels
    detection = results.variants[name].detection
    if not labels or not detection or math.isnan(detection.voc_ap50):
        return
    scored = {label: each for label, each in detection.classes.items() if each.objects}
    weakest = min(scored, key=lambda label: scored[label].voc_ap50)
    text = f"With {name}, AP50 is {detection.voc_ap50:.1f}"
    yield f"{text}; {weakest} is weakest, at {scored[weakest].voc_ap50:.1f}."
    if rare := [
        f"{c} ({each.objects})" for c, each in scored.items() if each.objects < FEW_OBJECTS
    ]:
        yield f"AP50 and the best threshold are uncertain with so few objects: {_listed(rare)}."
    if labels.advised_tiles:
        yield (
            f"{labels.small_objects_percent:.0f}% of the labelled objects are too small to find "
            f"once the frame is shrunk for the detector. Try --tiles {labels.advised_tiles}."
        )
    elif detection.voc_ap50 < SUSPECT_AP50:
        yield "Almost nothing matches. See in the worst frames whether the labels fit the footage."
    causes = sum((Counter(each.false_positives) for each in scored.values()), Counter[str]())
    for cause, count in causes.most_common(1):
        yield f"{count} of the {causes.total()} top-ranked false positives are {CAUSES[cause]}."


def _speed(results: Results) -> Iterator[str]:
    settings, behind = results.settings, []
    for name, variant in results.variants.items():
        stream = variant.stream
        if not stream or math.isnan(stream.camera_hz) or name in settings.outside:
            continue
        facts = [f"p95 latency {LATENCY.read(variant):.0f} ms"] if variant.latency_ms else []
        if not math.isnan(stream.dropped):
            facts.append(f"{stream.dropped_percent:.1f}% of frames dropped")
        keeps_up = stream.dropped_percent <= KEEPS_UP_PERCENT
        if name == RECORDED:
            yield f"As recorded: {', '.join(facts) or 'no latency or drops can be told'}."
        elif name == settings.featured:
            shared = " while other inputs shared it" if settings.parallel else ""
            rate = (
                f"{stream.camera_hz:.0f} Hz" if len(results.inputs) == 1 else "each camera's rate"
            )
            pace = "keeps up" if keeps_up else "falls behind"
            yield f"On this machine{shared}, {name} {pace} at {rate}: {', '.join(facts)}."
        elif not keeps_up and name != RAW:
            behind.append(name)
    if behind:
        yield f"Too slow for the camera on this machine: {_listed(behind)}."
