"""Chooses the report's pictures, and fills its template."""

from collections.abc import Sequence
from typing import NamedTuple

from uw_perception.evaluation.planning.settings import RAW
from uw_perception.evaluation.replay.gallery import WORST_COUNT, Picture
from uw_perception.evaluation.replay.measurements import Replay
from uw_perception.evaluation.report import plots, tables
from uw_perception.evaluation.results import measures
from uw_perception.evaluation.results.schema import Results
from uw_perception.evaluation.results.verdict import verdict
from uw_perception.pages.templates import render

# These keep the page light; `results.json` and `frames.csv` have everything.
MAX_SAMPLES, MAX_THUMBNAILS, MAX_CURVES, MAX_NOTES = 6, 120, 24, 200


class Shown(NamedTuple):
    """A picture, and where it is from."""

    place: str
    picture: Picture


def _place(replay: Replay, picture: Picture) -> str:
    name = replay.frame_names[picture.index]
    if not replay.is_stream:
        return name
    minutes, seconds = divmod(round(plots.positions(replay)[picture.index], 1), 60)
    return f"{minutes:.0f}:{seconds:04.1f} (frame {name})"


def _samples(
    replays: Sequence[Replay], names: Sequence[str]
) -> list[tuple[str, dict[str, Picture]]]:
    """Frames with each variant's picture of them."""
    samples = []
    for replay in replays:
        kept = {
            n: {p.index: p for _, p in replay.variants[n].gallery.samples.ranked()} for n in names
        }
        for index in sorted(set.intersection(*map(set, kept.values()))):
            place = f"{replay.name}: {_place(replay, kept[RAW][index])}"
            samples.append((place, {name: kept[name][index] for name in names}))
    return samples[:: max(len(samples) // MAX_SAMPLES, 1)][:MAX_SAMPLES]


def _worst(replays: Sequence[Replay], name: str) -> list[Shown]:
    found = [(*each, r) for r in replays for each in r.variants[name].gallery.worst.ranked()]
    found.sort(key=lambda each: each[0], reverse=True)
    return [Shown(f"{r.name}: {_place(r, p)}", p) for _, p, r in found[:WORST_COUNT]]


def _peaks(replay: Replay, name: str, count: int) -> list[Shown]:
    pictures = [picture for _, picture in replay.variants[name].gallery.peaks.ranked()[:count]]
    return [Shown(_place(replay, p), p) for p in sorted(pictures, key=lambda p: p.index)]


def render_page(results: Results, replays: Sequence[Replay]) -> bytes:
    used = [r for r in replays if r.frame_names]
    names = [name for name in tables.ranked(results) if name in results.settings.enhancers]
    thumbnails = max(MAX_THUMBNAILS // len(used), 1)
    notes = [*(each.error for each in results.inputs if each.error), *results.notes]
    notes += [f"{each.name}: {note}" for each in results.inputs for note in each.notes]
    return render(
        "evaluation/report/page.html",
        ["pages/enlarge.js", "evaluation/report/page.js"],
        results=results,
        sentences=verdict(results),
        measures=measures,
        tables=tables,
        plots=plots,
        enhancers=[name for name in names if name != RAW],
        samples=_samples(used, names),
        worst={name: _worst(used, name) for name in names},
        timelines=[(r, _peaks(r, results.settings.featured, thumbnails)) for r in used],
        notes=notes,
        max_curves=MAX_CURVES,
        max_notes=MAX_NOTES,
    )
