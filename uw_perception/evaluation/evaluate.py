"""`uw eval`: from inputs to the three result files."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from uw_perception.common.notes import collecting_notes
from uw_perception.common.output_folder import OutputFolder
from uw_perception.common.signals import stop_requests
from uw_perception.common.unlisted_results import eval_files
from uw_perception.common.workers import process_count, run_jobs
from uw_perception.errors import InputError
from uw_perception.evaluation.job import RAW, RECORDED, Replay, Settings
from uw_perception.evaluation.outside import expand_names, pictures_in
from uw_perception.evaluation.planning import Request, make_plan
from uw_perception.evaluation.replay import replay_input
from uw_perception.evaluation.report.page import render_page
from uw_perception.evaluation.results import build_results, frames_csv
from uw_perception.runtime.detectors.opening import open_detector
from uw_perception.runtime.enhancers import Method, open_enhancer
from uw_perception.runtime.models import Model, shipped_models

RESULTS_NAME, FRAMES_NAME, REPORT_NAME = OUTPUT_NAMES = (
    "results.json",
    "frames.csv",
    "report.html",
)


def _for_workers(model: Model | Method | None) -> str | None:
    """A name or a path that holds in any working folder."""
    if not isinstance(model, Model):
        return model.name if model else None
    shipped = model.folder.is_relative_to(shipped_models())
    return model.folder.name if shipped else str(model.folder.resolve())


def choose_settings(
    enhancers: Sequence[str], detector: str, backend: str, min_score: float
) -> Settings:
    """Raw frames always take part, as what the enhancers are compared with."""
    variants: dict[str, str | None] = {RAW: None}
    outside = {}
    for name in expand_names(enhancers):
        label = f"./{name}" if name == RECORDED else name
        if name != RAW and (pictures := pictures_in(name)):
            variants[label], outside[label] = None, pictures
        elif name != RAW and (enhancer := open_enhancer(name)):
            variants[label] = _for_workers(enhancer)
    model = open_detector(detector)
    classes = tuple(model.card.classes) if model else ()
    settings = Settings(variants, _for_workers(model), backend, min_score, classes)
    return replace(settings, outside=outside, trained_on=model.card.trained_on if model else None)


def evaluate(
    request: Request,
    settings: Settings,
    out: Path,
    *,
    overwrite: bool = False,
    processes: int | None = None,
    cluster: str | None = None,
) -> dict[str, Any]:
    given = [Path(path) for path in (*request.inputs, request.labels) if path]
    folder = OutputFolder(out, "eval", OUTPUT_NAMES, given, overwrite, eval_files(out))
    folder.check()
    notes: list[str] = []
    with collecting_notes(notes):
        jobs, failed, classes = make_plan(request, settings.classes)
    settings = replace(settings, classes=classes)
    # Before the long run, in case it cannot be made.
    out.mkdir(parents=True, exist_ok=True)
    processes = process_count(processes, len(jobs))
    work = [partial(replay_input, job, settings) for job in jobs]
    outputs, stopped = run_jobs(work, [job.frame_count for job in jobs], processes, cluster)
    replays = [
        each if isinstance(each, Replay) else Replay(job.name, f"{job.name} failed with {each!r}")
        for job, each in zip(jobs, outputs, strict=True)
    ]
    replays += failed
    if not any(replay.frame_names for replay in replays):
        if stopped:
            raise KeyboardInterrupt
        raise InputError(" ".join(dict.fromkeys(str(replay.error) for replay in replays)))

    # Hours of work stand behind these few seconds, so a Ctrl-C waits for them.
    with stop_requests():
        results = build_results(replays, settings, notes, stopped, bool(cluster) or processes > 1)
        with folder:
            folder.write(RESULTS_NAME, json.dumps(results, indent=1).encode())
            folder.write(FRAMES_NAME, frames_csv(replays))
            folder.write(REPORT_NAME, render_page(results, replays))
    for key, wanted in (("labelled", request.labels), ("referenced", request.reference)):
        if wanted and not stopped and not any(each[key] for each in results["inputs"]):
            raise InputError(
                f"No frame could be scored with {wanted}; {out / REPORT_NAME} says why."
            )
    return results
