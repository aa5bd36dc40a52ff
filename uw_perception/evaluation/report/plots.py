"""The report's plots, as SVG small enough to read on a phone."""

import io
import math
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from uw_perception.common.arrays import Floats
from uw_perception.evaluation.detection.scores import RECALLS, DetectionSummary
from uw_perception.evaluation.metrics.streams import elapsed_s
from uw_perception.evaluation.planning.settings import RAW, RECORDED
from uw_perception.evaluation.replay.measurements import Replay
from uw_perception.evaluation.report.tables import ranked
from uw_perception.evaluation.results.measures import LATENCY, UIQM, Measure
from uw_perception.evaluation.results.schema import Results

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
WIDTH_IN, HEIGHT_IN, ROW_IN = 4.2, 2.8, 0.2
TIMELINE_POINTS = 240
# More lines than this hide each other.
MAX_LINES = 4
# The strong colours first, and no grey, which is for raw frames.
COLOURS = [
    matplotlib.colormaps["tab20"](i) for i in (*range(0, 20, 2), *range(1, 20, 2)) if i // 2 != 7
]
DASHES, MARKERS = ("-", "--", "-.", ":"), "os^DvP*Xp<>"


def _svg(figure: Figure) -> bytes:
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|constrained_layout")
        figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()


def _axes(height_in: float = HEIGHT_IN, **labels: object) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH_IN, height_in))
    return figure, figure.add_subplot(**labels)


def _look(index: int) -> dict[str, Any]:
    """Each differs from the next in colour, dashes and marker."""
    return {
        "color": COLOURS[index % len(COLOURS)],
        "linestyle": DASHES[index % len(DASHES)],
        "marker": MARKERS[index % len(MARKERS)],
    }


def _variant_look(results: Results, name: str, **changes: object) -> dict[str, Any]:
    if name == RAW:
        return {"color": "#555555", "linestyle": "-", "marker": "x", **changes}
    return _look([each for each in ranked(results) if each != RAW].index(name)) | changes


def _short(name: str) -> str:
    printable = "".join(c if c.isprintable() else "?" for c in name)
    return printable if len(printable) <= 22 else f"…{printable[-21:]}"


def _legend_below(figure: Figure, axes: Axes, labels: Sequence[str]) -> bytes:
    figure.set_figheight(HEIGHT_IN + ROW_IN * math.ceil(len(labels) / 2))
    figure.legend(axes.lines, labels, loc="outside lower center", ncols=2, handlelength=3)
    return _svg(figure)


def _log_scale(axis: Any) -> None:
    """On a linear one, a slow method would flatten the rest."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 50 else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


@matplotlib.rc_context(STYLE)
def gains(results: Results, measure: Measure) -> bytes:
    """Each enhancer's change against raw frames, with its confidence interval."""
    changes = {n: v.versus_raw[measure.key] for n, v in ranked(results).items() if v.versus_raw}
    label = f"{measure.heading}: change against raw frames"
    figure, axes = _axes(0.9 + ROW_IN * len(changes), xlabel=label, ylim=(len(changes) - 0.4, -0.6))
    axes.axvline(0, color="#555555", linewidth=1)
    for row, (name, change) in enumerate(changes.items()):
        look = _variant_look(results, name)
        axes.hlines(row, change.low, change.high, color=look["color"])
        axes.plot(change.difference, row, **look)
    axes.set_yticks(range(len(changes)), list(map(_short, changes)))
    return _svg(figure)


@matplotlib.rc_context(STYLE)
def against(results: Results, x: Measure, y: Measure) -> bytes:
    figure, axes = _axes(xlabel=x.heading, ylabel=y.heading)
    labels = []
    for name, variant in ranked(results).items():
        if not np.isnan(point := (x.read(variant), y.read(variant))).any():
            axes.plot(*point, **_variant_look(results, name, linestyle=""))
            labels.append(_short(name))
    axes.margins(0.1)
    if x is LATENCY:
        _log_scale(axes.xaxis)
    return _legend_below(figure, axes, labels)


@matplotlib.rc_context(STYLE)
def precision_recall(results: Results, class_name: str) -> bytes:
    limits: dict[str, Any] = {"xlim": (0, 1), "ylim": (0, 1.02)}
    figure, axes = _axes(title=_short(class_name), xlabel="Recall", ylabel="Precision", **limits)
    by_name = {
        n: v.detection.classes[class_name] for n, v in ranked(results).items() if v.detection
    }
    labels: list[str] = []
    for name, scores in sorted(by_name.items(), key=lambda item: -item[1].voc_ap50):
        if scores.precision_by_recall:
            marks = {"markevery": (7 * len(labels) % 25, 25), "markersize": 4, "linewidth": 1.2}
            axes.plot(RECALLS, scores.precision_by_recall, **_variant_look(results, name, **marks))
            labels.append(f"{_short(name)}: {scores.voc_ap50:.1f}")
    return _legend_below(figure, axes, labels)


@matplotlib.rc_context(STYLE)
def false_positives(detection: DetectionSummary) -> bytes:
    by_class = {name: each.false_positives for name, each in detection.classes.items()}
    figure, axes = _axes(1.2 + 0.3 * len(by_class), xlabel="Top-ranked false positives")
    rows, left = np.arange(len(by_class)), np.zeros(len(by_class))
    for kind, colour in zip(next(iter(by_class.values())), COLOURS, strict=False):
        counts = [each[kind] for each in by_class.values()]
        axes.barh(rows, counts, left=left, color=colour, label=kind.replace("_", " "))
        left += counts
    axes.set_yticks(rows, list(map(_short, by_class)))
    axes.set_xlim(0, max(left.max(), 1) * 1.05)
    axes.locator_params("x", integer=True)
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=2)
    return _svg(figure)


def extremes(x: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Few enough points to draw: the lowest and the highest of each stretch, so no peak is lost."""
    known = np.flatnonzero(~np.isnan(values))
    stretches = filter(len, np.array_split(known, TIMELINE_POINTS))
    kept = sorted(
        {each[pick(values[each])] for each in stretches for pick in (np.argmin, np.argmax)}
    )
    return x[kept], values[kept]


def positions(replay: Replay) -> Floats:
    """Each frame's place on its timeline: seconds, or the image's number."""
    numbers = np.arange(1.0, len(replay.frame_names) + 1)
    return elapsed_s(replay.frames["time_s"]) if replay.is_stream else numbers


@matplotlib.rc_context(STYLE)
def timeline(results: Results, replay: Replay) -> bytes:
    featured, x = results.settings.featured, positions(replay)
    names = [
        n
        for n in dict.fromkeys([featured, RAW, RECORDED, *ranked(results)])
        if n in replay.variants
    ]
    by_class, classes = replay.variants[featured].detections_by_class, results.settings.min_scores
    rows: dict[str, list[tuple[str, Floats, dict[str, Any]]]] = {}
    if classes:
        rows[f"Found with\n{_short(featured)}"] = [
            (
                f"{_short(name)}: up to {np.nanmax(by_class[name]):.0f}",
                np.nan_to_num(by_class[name]),
                _look(i),
            )
            for i, name in enumerate(classes)
            if name in by_class.columns
        ]
    for key, heading in (("uiqm", UIQM.heading), ("total_ms", "Latency, ms")):
        columns = {name: replay.variants[name].table[key] for name in names[:MAX_LINES]}
        rows[heading] = [
            (_short(name), values, _variant_look(results, name))
            for name, values in columns.items()
            if not np.isnan(values).all()
        ]
    heights_in = (1 + ROW_IN * math.ceil(len(lines) / 2) for lines in rows.values())
    figure = Figure((2 * WIDTH_IN, 0.4 + sum(heights_in)))
    all_axes = figure.subplots(len(rows), sharex=True)
    for axes, (heading, lines) in zip(all_axes, rows.items(), strict=True):
        for _, values, look in lines:
            points = extremes(x, values)
            marker = look["marker"] if len(points[0]) < 30 else ""
            axes.plot(*points, **look | {"marker": marker}, linewidth=1, markersize=3)
        axes.set_ylabel(heading)
        labels = [label for label, _, _ in lines]
        # On the left, where a phone shows it before any scrolling.
        axes.legend(axes.lines, labels, loc=(0, 1.02), ncols=2, borderpad=0)
    if classes:
        all_axes[0].set_ylim(0, 1.1 * max(all_axes[0].get_ylim()[1], 1))
        all_axes[0].locator_params("y", integer=True)
    _log_scale(axes.yaxis)
    axes.set_xlabel("Seconds" if replay.is_stream else "Image")
    figure.align_ylabels()
    return _svg(figure)
