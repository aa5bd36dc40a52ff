"""`uw eval`: from inputs to the result files."""

from functools import partial

from uw_perception.common.output_folder import OutputFolder
from uw_perception.common.signals import stop_requests
from uw_perception.common.workers import process_count, run_jobs
from uw_perception.errors import InputError
from uw_perception.evaluation.planning.inputs import Request
from uw_perception.evaluation.planning.plan import make_plan
from uw_perception.evaluation.planning.settings import Settings
from uw_perception.evaluation.replay.measurements import Replay
from uw_perception.evaluation.replay.runner import replay_input
from uw_perception.evaluation.report.page import render_page
from uw_perception.evaluation.results.files import best_options, frames_csv, results_json
from uw_perception.evaluation.results.schema import Results
from uw_perception.evaluation.results.summary import summarise
from uw_perception.params_file import write_options

RESULTS_NAME, FRAMES_NAME, REPORT_NAME, THRESHOLDS_NAME = OUTPUT_NAMES = (
    "results.json",
    "frames.csv",
    "report.html",
    "best_thresholds.yaml",
)


def evaluate(
    request: Request,
    settings: Settings,
    out: OutputFolder,
    processes: int | None = None,
    cluster: str | None = None,
) -> Results:
    out.check()
    plan = make_plan(request, settings)
    # Before the long run, in case it cannot be made.
    out.path.mkdir(parents=True, exist_ok=True)
    work = [partial(replay_input, job, plan.settings) for job in plan.jobs]
    outputs, stopped = run_jobs(work, [job.frame_count for job in plan.jobs], processes, cluster)
    replays = [
        each if isinstance(each, Replay) else Replay(job.name, f"{job.name} failed with {each!r}")
        for job, each in zip(plan.jobs, outputs, strict=True)
    ]
    replays += [Replay(name, error) for name, error in plan.failed.items()]
    if not any(replay.frame_names for replay in replays):
        if stopped:
            raise KeyboardInterrupt
        raise InputError(" ".join(dict.fromkeys(str(replay.error) for replay in replays)))

    # Hours of work stand behind these few seconds, so a Ctrl-C waits for them.
    with stop_requests():
        parallel = bool(cluster) or process_count(processes, len(work)) > 1
        results = summarise(replays, plan, stopped, parallel)
        with out:
            out.write(RESULTS_NAME, results_json(results))
            out.write(FRAMES_NAME, frames_csv(replays))
            if options := best_options(results, settings):
                write_options(out.reserve(THRESHOLDS_NAME), options)
            out.write(REPORT_NAME, render_page(results, replays))
    referenced = any(each.referenced for each in results.inputs)
    for wanted, scored in ((request.labels, results.labels), (request.reference, referenced)):
        if wanted and not scored and not stopped:
            raise InputError(
                f"No frame could be scored with {wanted}; {out.path / REPORT_NAME} says why."
            )
    return results
