"""One input from start to end, wherever it runs."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from uw_perception.common.hardware import describe_cpu
from uw_perception.common.notes import collecting_notes
from uw_perception.common.workers import JobContext
from uw_perception.errors import FrameError, InputError, UwError
from uw_perception.evaluation.planning.plan import Job
from uw_perception.evaluation.planning.settings import Settings
from uw_perception.evaluation.replay.measurements import Replay
from uw_perception.evaluation.replay.measuring import Measurer
from uw_perception.evaluation.replay.recorded import RecordedAnswers
from uw_perception.frames.skips import SkippedFrames
from uw_perception.frames.sources import open_images, open_source
from uw_perception.frames.sources.bag import is_our_output
from uw_perception.pipeline import Pipeline


def replay_input(job: Job, settings: Settings, context: JobContext) -> Replay:
    """What was measured before a stop or a fault is kept."""
    replay = Replay(job.name, hardware=describe_cpu())
    with collecting_notes(replay.notes):
        try:
            if not context.stop.is_set():
                _replay(job, settings, context, replay)
        except (UwError, OSError) as error:
            replay.error = str(error)
    return replay


def _replay(job: Job, settings: Settings, context: JobContext, replay: Replay) -> None:
    options = replace(settings.options, threads=settings.options.threads or context.threads)
    source = (
        open_images(Path(job.location), job.images, options.significant_bits)
        if job.images
        else open_source(job.location, job.topic, options.significant_bits)
    )
    replay.is_stream = source.kind != "frames"
    answers = None
    if source.bag and source.topic and job.recorded_topic:
        answers = RecordedAnswers(source.bag, job.recorded_topic, not is_our_output(source.topic))
    with ExitStack() as stack:
        pipelines = {}
        for name, enhancer in settings.enhancers.items():
            backend = replay.backend or options.backend
            own = replace(options, enhancer=enhancer or "none", backend=backend)
            pipelines[name] = stack.enter_context(Pipeline.from_options(own))
            pipelines[name].warm_up()
            replay.backend = pipelines[name].backend
        measurer, skipped = Measurer(job, settings, pipelines, answers, replay), SkippedFrames()
        for frame in context.counted(source.frames()):
            try:
                measurer.measure(frame)
            except FrameError as error:
                skipped.add(error)
                replay.skipped += 1
    if caveat := measurer.count_caveat:
        replay.notes.append(caveat)
    if context.stop.is_set():
        return
    if not replay.frame_names:
        raise InputError(f"No frame of {job.name} could be used.")
    replay.complete = True
