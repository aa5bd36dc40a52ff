"""The results as tables of text, for the terminal and the page alike."""

from collections.abc import Iterable, Mapping
from typing import Any

from uw_perception.evaluation.job import RECORDED
from uw_perception.evaluation.verdict import Results, describe_interval
from uw_perception.pages.tables import TextTable

UNKNOWN = "–"
# A heading, then the path to the value, its keys joined by slashes, and its decimals.
Columns = Mapping[str, tuple[str, int]]
OVERVIEW = {
    "VOC AP50": ("detection/voc_ap50", 1),
    "COCO AP": ("detection/coco_ap", 1),
    "PSNR dB": ("quality/psnr", 2),
    "SSIM": ("quality/ssim", 3),
    "UIQM": ("quality/uiqm", 2),
    "UCIQE": ("quality/uciqe", 3),
    "Found per frame": ("detections_per_frame", 1),
    "p95 ms": ("latency_ms/total/p95", 1),
    "Dropped %": ("stream/dropped_percent", 1),
}
QUALITY = {
    "MSE": ("quality/mse", 1),
    "PSNR dB, per image": ("quality/psnr", 2),
    "PSNR dB, pooled": ("quality/psnr_pooled", 2),
    **{k.upper(): (f"quality/{k}", 3) for k in ("ssim", "pcqi", "uiqm", "uicm", "uism")},
    "UIConM": ("quality/uiconm", 3),
    "UCIQE": ("quality/uciqe", 3),
    "Flicker, levels": ("stream/flicker_levels", 3),
}
CLASSES = {
    "Objects": ("objects", 0),
    "VOC AP50": ("voc_ap50", 1),
    "COCO AP": ("coco_ap", 1),
    **{size.title(): (f"coco_ap_{size}", 1) for size in ("small", "medium", "large")},
    "Best min_score": ("best_threshold/min_score", 2),
    **{k.title(): (f"best_threshold/{k}", 2) for k in ("f1", "precision", "recall")},
}
INPUT_COUNTS = {key.title(): (key, 0) for key in ("frames", "skipped", "labelled", "referenced")}
GAINS = {
    "voc_ap50": ("VOC AP50", 1), "psnr": ("PSNR dB", 2), "ssim": ("SSIM", 3), "pcqi": ("PCQI", 3),
    "uiqm": ("UIQM", 2), "uciqe": ("UCIQE", 3), "detections": ("Found per frame", 2),
}  # fmt: skip


def _cell(value: Any, path: str, decimals: int) -> str:
    for key in path.split("/"):
        value = value.get(key) if value else None
    return UNKNOWN if value is None else f"{value:.{decimals}f}"


def tabulate(title: str, items: Iterable[tuple[str, Results]], columns: Columns) -> TextTable:
    """Columns in which nothing was measured are left out."""
    items = list(items)
    cells = {h: [_cell(item, *column) for _, item in items] for h, column in columns.items()}
    kept = {heading: texts for heading, texts in cells.items() if set(texts) - {UNKNOWN}}
    return TextTable([title, *kept], list(zip([n for n, _ in items], *kept.values(), strict=True)))


def overview(results: Results) -> TextTable:
    return tabulate("Frames", results["variants"].items(), OVERVIEW)


def gains(results: Results) -> TextTable:
    rows = [
        [f"{name}: {GAINS[key][0]}", describe_interval(each, GAINS[key][1]), each["finding"]]
        for name, variant in results["variants"].items()
        for key, each in variant.get("versus_raw", {}).items()
    ]
    return TextTable(["Measure", "Change (95% interval)", "Finding"], rows)


def classes(detection: Results) -> TextTable:
    return tabulate("Class", [*detection["classes"].items(), ("Mean", detection)], CLASSES)


def confusion(detection: Results) -> TextTable:
    names = list(detection["classes"])
    rows = zip([*names, "(background)"], detection["confusion"], strict=True)
    return TextTable(["Label ↓ Found →", *names, "(missed)"], [[n, *map(str, r)] for n, r in rows])


def counts(results: Results) -> TextTable:
    tallies = {
        n: v["stream"]["counts"]
        for n, v in results["variants"].items()
        if v["stream"] and n != RECORDED
    }
    names = sorted({name for tally in tallies.values() for name in tally})
    rows = [[name, *(str(tally.get(name, 0)) for tally in tallies.values())] for name in names]
    return TextTable(["Class", *tallies], rows)


def latency(variant: Results) -> TextTable:
    columns = {f"{key} ms": (key, 2) for key in ("p50", "p95", "p99")}
    return tabulate("Stage", variant["latency_ms"].items(), columns)


def inputs(results: Results) -> TextTable:
    name = results["settings"]["featured"]
    items = [(i["name"], {**i["variants"].get(name, {}), **i}) for i in results["inputs"]]
    return tabulate("Input", items, INPUT_COUNTS | OVERVIEW)
