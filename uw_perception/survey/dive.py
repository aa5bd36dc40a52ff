"""One input from start to end, wherever it runs."""

import logging
import math
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.common.notes import collecting_notes
from uw_perception.common.workers import JobContext
from uw_perception.errors import FrameError, InputError
from uw_perception.frames.prefetch import prefetched
from uw_perception.frames.skips import SkippedFrames
from uw_perception.frames.sources import Source, open_source
from uw_perception.options import Options
from uw_perception.pipeline import Pipeline
from uw_perception.survey.bag_navigation import BagNavigation, choose_info, first_info
from uw_perception.survey.footprints import Footprint
from uw_perception.survey.geography import Georeference
from uw_perception.survey.merging import find_matches, merged
from uw_perception.survey.navigation import Navigation, NavigationChoices
from uw_perception.survey.navigation_file import read_navigation
from uw_perception.survey.objects import SurveyObject
from uw_perception.survey.recording import DiveRecorder, SurveyFrame
from uw_perception.survey.table_navigation import SimulatedNavigation, TableNavigation
from uw_perception.tracking.clock import ASSUMED_PERIOD_S, BREAK_S
from uw_perception.tracking.tracker import CONFIRMING_HITS

log = logging.getLogger(__name__)
# A frame is due after this share of the interval, so that jitter does not halve the rate.
EARLIEST_SHARE = 0.75
# What the tracker is told where the time between two frames is not known, or is very long.
UNKNOWN_STEP_S = 5.0


@dataclass(frozen=True)
class DiveJob:
    """An input, and all that is needed to survey it."""

    index: int
    name: str
    location: str
    topic: str | None
    navigation_file: Path | None
    options: Options
    choices: NavigationChoices
    swimming: frozenset[str]
    rate_hz: float  # of detection; 0 is every frame
    work_folder: Path

    @property
    def sightings_path(self) -> Path:
        return self.work_folder / f"{self.index}.jsonl"


@dataclass
class Dive:
    """What was found in one input."""

    job: DiveJob
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    is_complete: bool = False
    classes: list[str] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    frames: int = 0
    placed_frames: int = 0
    fixed_frame: str = ""
    z_up: bool = True
    georeference: Georeference | None = None
    clear: Floats | None = None  # of the mask
    footprints: list[Footprint] = field(default_factory=list)
    resting: list[SurveyObject] = field(default_factory=list)  # those that are merged by position
    others: list[SurveyObject] = field(default_factory=list)


class _UnbrokenClock:
    """The stamps themselves, until one jumps: the stream would not track that frame at once."""

    def __init__(self) -> None:
        self._last_s: float | None = None
        self._offset_s = 0.0

    def time_s(self, stamp_ns: int | None) -> float:
        stamp_s = (stamp_ns or 0) / 1e9
        if self._last_s is not None:
            step_s = stamp_s + self._offset_s - self._last_s
            if stamp_ns is None or not -1 < step_s < BREAK_S:
                self._offset_s += UNKNOWN_STEP_S - step_s
            elif step_s <= 0:
                self._offset_s += ASSUMED_PERIOD_S - step_s
        self._last_s = stamp_s + self._offset_s
        return self._last_s


def survey_dive(job: DiveJob, context: JobContext) -> Dive:
    dive = Dive(job)
    if context.stop.is_set():
        return dive
    if not job.work_folder.is_dir():
        raise InputError(
            f"The worker does not see {job.work_folder}; --out must be a shared folder."
        )
    with collecting_notes(dive.notes):
        source = open_source(job.location, job.topic, job.options.significant_bits)
        navigation = _open_navigation(job, source)
        options = replace(job.options, threads=job.options.threads or context.threads)
        with Pipeline.from_options(options) as pipeline, job.sightings_path.open("w") as sightings:
            if not pipeline.detector:
                raise InputError("A survey needs a detector.")
            dive.classes, mask = pipeline.classes, pipeline.stream.mask
            dive.clear, pictures = (
                mask.clear if mask else None,
                job.sightings_path.with_suffix(".jpegs"),
            )
            recorder = DiveRecorder(
                job.index, navigation, dive.clear, job.swimming, pictures, sightings
            )
            _process(source, pipeline, navigation, recorder, job.rate_hz, context)
            recorder.finish()
        dive.is_complete = not context.stop.is_set()
        if dive.is_complete and not recorder.frames:
            raise InputError("No frame could be used.")
        _conclude(dive, navigation, recorder)
        if dive.others and (caveat := pipeline.stream.count_caveat):
            log.warning("%s%s", caveat, " Those with positions are merged." * bool(dive.resting))
    return dive


def _open_navigation(job: DiveJob, source: Source) -> Navigation:
    choices, navigation = job.choices, None
    if job.location == "sim":
        return SimulatedNavigation(choices, source)
    if source.bag and source.topic:
        first = next((frame for frame in source.frames() if frame.stamp_ns is not None), None)
        if first is None:
            raise InputError("No frame could be used.")
        if not job.navigation_file:
            return BagNavigation(choices, source.bag, source.topic, first)
        if choices.calibration is None:
            given = choices.locator.camera_info_topic
            info_topic = choose_info(source.bag, source.topic, first.frame_id, given)
            choices = replace(choices, calibration=first_info(source.bag, info_topic))
        choices = replace(choices, locator=replace(choices.locator, image_topic=source.topic))
    if job.navigation_file:
        navigation = TableNavigation(choices, read_navigation(job.navigation_file), source)
    else:
        log.warning("There is no navigation; give it with --navigation.")
    if choices.calibration is None:
        log.warning("There is no calibration; give one with --calibration.")
    return navigation or Navigation(choices)


def _process(
    source: Source,
    pipeline: Pipeline,
    navigation: Navigation,
    recorder: DiveRecorder,
    rate_hz: float,
    context: JobContext,
) -> None:
    skipped, clock, surveyed_s = SkippedFrames(), _UnbrokenClock(), -math.inf
    for frame in context.counted(prefetched(source.frames())):
        try:
            raw_bgr = frame.decode_bgr()
            stamp_ns = navigation.advance(frame)
            clock_s = clock.time_s(stamp_ns)
            due = (clock_s - surveyed_s) * rate_hz >= EARLIEST_SHARE or not rate_hz
            # The others still pass through the smoothing, so that the boxes are the node's.
            result = pipeline.process(raw_bgr, clock_s, want_image=due, want_detections=due)
        except FrameError as error:
            skipped.add(error)
            continue
        if due:
            surveyed_s, is_timed = clock_s, stamp_ns is not None and navigation.has_times
            time_s = (stamp_ns or 0) / 1e9 if is_timed else None
            found = (result.enhanced_bgr, result.detections, pipeline.stream.tracks)
            recorder.add(SurveyFrame(frame.name, stamp_ns, time_s, *found))


def _conclude(dive: Dive, navigation: Navigation, recorder: DiveRecorder) -> None:
    dive.frames, dive.placed_frames = recorder.frames, recorder.placed_frames
    dive.sources = {part: name for part, name in navigation.sources.items() if name}
    dive.footprints = recorder.footprints
    resting = [one for one in recorder.objects if recorder.stays(one)]
    joined = merged(resting, find_matches(resting))
    dive.resting = [one for one in joined if one.is_confirmed or one.sightings >= CONFIRMING_HITS]
    dive.others = [one for one in recorder.objects if not recorder.stays(one)]
    if not (navigation.fixed_frame and (recorder.placed_frames or dive.resting)):
        sized = any(one.best for one in dive.others)
        log.warning(
            "Positions, %sthe area and densities could not be measured. Each track is listed, so "
            "an object that comes back into view is listed again.", "" if sized else "sizes, ",
        )  # fmt: skip
        return
    dive.fixed_frame = navigation.fixed_frame
    if unplaced := sum(one.best is None for one in dive.others):
        log.warning("Objects with no position, which are in no density: %d.", unplaced)
    drops_m = [one.camera.origin_m[2] - one.outline_m[:, 2].mean() for one in dive.footprints]
    dive.z_up = bool(np.median(drops_m or [1]) > 0)
    dive.georeference = navigation.georeference(dive.z_up)
    if dive.georeference and dive.georeference.north_is_assumed:
        log.warning(
            "The fixes are too close together to show north, so '%s' is taken to point %s.",
            dive.fixed_frame, "east, north and up" if dive.z_up else "north, east and down",
        )  # fmt: skip
