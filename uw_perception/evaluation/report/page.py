"""Fills the page's template."""

from collections.abc import Sequence

from uw_perception.evaluation import tables
from uw_perception.evaluation.gallery import WORST_COUNT
from uw_perception.evaluation.job import Replay
from uw_perception.evaluation.report import plots
from uw_perception.evaluation.verdict import Results
from uw_perception.pages.templates import render

# These keep the page light; `results.json` and `frames.csv` have everything.
MAX_SAMPLES, MAX_TIMELINES, MAX_CURVES, MAX_NOTES = 6, 12, 24, 200


def render_page(results: Results, replays: Sequence[Replay]) -> bytes:
    used = [replay for replay in replays if replay.frame_names]
    samples = [(replay.name, picture) for replay in used for picture in replay.gallery.samples]
    worst = [(replay.name, ranked) for replay in used for ranked in replay.gallery.worst]
    worst.sort(key=lambda item: item[1].badness, reverse=True)
    notes = [each["error"] for each in results["inputs"] if each["error"]] + results["notes"]
    notes += [f"{each['name']}: {note}" for each in results["inputs"] for note in each["notes"]]
    return render(
        "evaluation/report/page.html",
        ["evaluation/report/page.js"],
        results=results,
        tables=tables,
        plots=plots,
        samples=samples[:: max(len(samples) // MAX_SAMPLES, 1)][:MAX_SAMPLES],
        worst=[(name, ranked.picture) for name, ranked in worst[:WORST_COUNT]],
        timelines=used[:MAX_TIMELINES],
        notes=notes,
        max_curves=MAX_CURVES,
        max_notes=MAX_NOTES,
    )
