"""The check that decides whether `uw adapt` keeps its result, and the report on it."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from uw_perception.common.arrays import Pixels
from uw_perception.common.files import write_atomically
from uw_perception.detect.drawing import draw_detections
from uw_perception.evaluation.detection.matching import GroundTruth, Matcher
from uw_perception.evaluation.detection.pictures import ap50_gain, score_pictures
from uw_perception.evaluation.evaluate import REPORT_NAME
from uw_perception.evaluation.metrics.bootstrap import MIN_GROUPS
from uw_perception.evaluation.replay.gallery import preview_jpeg
from uw_perception.pages.templates import render
from uw_perception.pipeline import Pipeline

RESULTS_NAME = "adaptation.json"
RESULTS_FORMAT = 1
PICTURES_SHOWN = 4


@dataclass(frozen=True)
class HeldBack:
    """What tuning never saw."""

    classes: Sequence[str]
    rendered: Sequence[tuple[Pixels, GroundTruth]]
    scene_ids: Sequence[int]  # one labelled image may be rendered several times
    footage_bgr: Sequence[Pixels]
    unseen_count: int  # of the labelled images, those that the detector was not trained on


def too_few_unseen(count: int) -> str:
    return (
        f"The check needs {MIN_GROUPS} labelled images that the detector was not trained on, and "
        f"--data has {count}, so the original is kept. Give --data a larger 'val' split."
    )


def check(pipelines: Mapping[str, Pipeline], held: HeldBack, footage: str) -> dict[str, Any]:
    """`pipelines` has "before" and "after"."""
    matcher = Matcher(held.classes)
    scores = {name: score_pictures(p, held.rendered, matcher) for name, p in pipelines.items()}
    interval = ap50_gain(scores["after"], scores["before"], held.scene_ids)
    table = {}
    for name, pipeline in pipelines.items():
        summary = scores[name].summary()
        found = sum(len(pipeline.process(frame).detections) for frame in held.footage_bgr)
        row = {"AP50": summary.voc_ap50, "AP": summary.coco_ap}
        row |= {f"{label} AP50": each.voc_ap50 for label, each in summary.classes.items()}
        row["detections in a real frame"] = found / len(held.footage_bgr)
        table[name] = {key: None if math.isnan(v) else round(v, 1) for key, v in row.items()}
    gain = asdict(interval)
    gain |= {key: None for key in ("low", "high") if math.isnan(gain[key])}
    # A gain within the noise is no reason to fly a changed model.
    improved = held.unseen_count >= MIN_GROUPS and gain["low"] > 0
    if held.unseen_count < MIN_GROUPS:
        finding = too_few_unseen(held.unseen_count)
    elif improved:
        finding = "The tuned model is better on the held-back check, and is kept."
    else:
        finding = "The tuned model is no better on the held-back check, so the original is kept."
    verdict = [
        finding,
        f"AP50 went from {table['before']['AP50']} to {table['after']['AP50']}, a change of "
        f"{interval.describe(1)}.",
        "The check uses rendered images. For the real gain, label a few frames and run uw eval.",
    ]
    method = (
        f"{len(set(held.scene_ids))} labelled images that tuning never saw, in water learnt from "
        f"{len(held.footage_bgr)} frames that it never saw either. VOC AP50 and COCO AP; the "
        "interval is a 95% paired bootstrap over the images."
    )
    facts = {"footage": footage, "improved": improved, "gain": gain, "check": table}
    return {"format": RESULTS_FORMAT, "verdict": verdict, **facts, "method": method}


def write_report(
    results: Mapping[str, Any], pipelines: Mapping[str, Pipeline], held: HeldBack, out: Path
) -> None:
    def compare(images_bgr: Sequence[Pixels]) -> list[dict[str, bytes]]:
        rows = []
        for image_bgr in images_bgr[:: math.ceil(len(images_bgr) / PICTURES_SHOWN)]:
            rows.append({"raw": preview_jpeg(image_bgr)})
            for name, pipeline in pipelines.items():
                result = pipeline.process(image_bgr)
                drawn_bgr = draw_detections(
                    result.enhanced_bgr, result.detections, pipeline.classes
                )
                rows[-1][name] = preview_jpeg(drawn_bgr)
        return rows

    pictures = {
        "The footage": compare(held.footage_bgr),
        "Labelled images in its water": compare([image_bgr for image_bgr, _ in held.rendered]),
    }
    write_atomically(out / RESULTS_NAME, json.dumps(results, indent=1).encode())
    page = render("adapt/report.html", results=results, pictures=pictures)
    write_atomically(out / REPORT_NAME, page)
