"""The report's plots, as SVG small enough to read on a phone."""

import io
import warnings
from collections.abc import Mapping
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from uw_perception.evaluation.detection.scores import RECALLS, mean_of_known
from uw_perception.evaluation.job import RAW, Replay
from uw_perception.evaluation.streams import elapsed_s
from uw_perception.evaluation.verdict import Results

STYLE: dict[Any, Any] = {
    # Names stay text: the browser draws them in any script, and "$" starts no formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
SIZE_IN = (4.2, 3.0)
TIMELINE_POINTS = 240
TIMELINE_ROWS = {"detections": "Found", "uiqm": "UIQM", "total_ms": "Latency, ms"}
FALSE_POSITIVE_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")


def _svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout")
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()


def _axes(**labels: object) -> tuple[Figure, Axes]:
    figure = Figure(SIZE_IN)
    return figure, figure.add_subplot(**labels)


def _colour(variants: Mapping[str, object], name: str) -> str:
    return "#777777" if name == RAW else f"C{list(variants).index(name) - 1}"


def _short(name: str) -> str:
    printable = "".join(c if c.isprintable() else "?" for c in name)
    return printable if len(printable) <= 22 else f"…{printable[-21:]}"


@matplotlib.rc_context(STYLE)
def precision_recall(variants: Results, class_name: str) -> bytes:
    limits = {"xlim": (0, 1), "ylim": (0, 1.02)}
    figure, axes = _axes(title=_short(class_name), xlabel="Recall", ylabel="Precision", **limits)
    labels = []
    for name, variant in variants.items():
        scores = variant["detection"] and variant["detection"]["classes"][class_name]
        if scores and scores["objects"]:
            axes.plot(RECALLS, scores["precision_by_recall"], color=_colour(variants, name))
            labels.append(f"{_short(name)}: {scores['voc_ap50']:.1f}")
    axes.legend(axes.lines, labels, loc="lower left")
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def false_positives(detection: Results) -> bytes:
    by_class = {name: each["false_positives"] for name, each in detection["classes"].items()}
    figure, axes = _axes(xlabel="Top-ranked false positives")
    figure.set_figheight(max(SIZE_IN[1], 0.3 * len(by_class)))
    rows, left = np.arange(len(by_class)), np.zeros(len(by_class))
    for kind, colour in zip(next(iter(by_class.values())), FALSE_POSITIVE_COLOURS, strict=True):
        counts = [each[kind] for each in by_class.values()]
        axes.barh(rows, counts, left=left, color=colour, label=kind.replace("_", " "))
        left += counts
    axes.set_yticks(rows, list(map(_short, by_class)))
    axes.set_xlim(0, max(left.max(), 1) * 1.05)
    axes.locator_params("x", integer=True)
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=2)
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def quality_against_map(variants: Results, measure: str) -> bytes:
    figure, axes = _axes(xlabel=measure.upper(), ylabel="mAP (VOC AP50)")
    for name, variant in variants.items():
        point: Any = (variant["quality"][measure], (variant["detection"] or {}).get("voc_ap50"))
        if None not in point:
            axes.plot(*point, "o", color=_colour(variants, name))
            axes.annotate(_short(name), point, (0, 6), textcoords="offset points", ha="center")
    axes.margins(0.25)
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def timeline(replay: Replay) -> bytes:
    count = len(replay.frame_names)
    x = elapsed_s(replay.frames["time_s"]) if replay.is_stream else np.arange(1.0, count + 1)
    rows = {
        k: label
        for k, label in TIMELINE_ROWS.items()
        if np.isfinite(replay.variants[RAW].table[k]).any()
    }
    figure = Figure((8.4, 0.6 + 1.1 * len(rows)))
    all_axes = figure.subplots(len(rows), sharex=True, squeeze=False)[:, 0]
    for axes, (key, label) in zip(all_axes, rows.items(), strict=True):
        for name, variant in replay.variants.items():
            values = variant.table[key]
            known = np.flatnonzero(~np.isnan(values))
            bins = np.array_split(known, max(min(len(known), TIMELINE_POINTS), 1))
            points = ([mean_of_known(series[b]) for b in bins] for series in (x, values))
            style = {"linewidth": 1, "marker": "." if len(known) < 30 else ""}
            axes.plot(*points, color=_colour(replay.variants, name), **style)
        axes.set(ylabel=label, ylim=(0, 1.1 * max(axes.get_ylim()[1], 1)))
    axes.set_xlabel("Seconds" if replay.is_stream else "Image")
    figure.legend(
        axes.lines, list(map(_short, replay.variants)), loc="outside upper center", ncols=4
    )
    figure.align_ylabels()
    return _svg(figure)
