"""Surveys every input, and writes the folder."""

import json
import logging
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from uw_perception.common.notes import collecting_notes
from uw_perception.common.output_folder import OutputFolder
from uw_perception.common.workers import run_jobs
from uw_perception.errors import InputError, UwError
from uw_perception.frames.sources import open_source
from uw_perception.pages.tables import csv_bytes, write_csv
from uw_perception.survey.dive import Dive, DiveJob, survey_dive
from uw_perception.survey.page import survey_page
from uw_perception.survey.results import OBJECT_COLUMNS, SIGHTING_COLUMNS, Survey
from uw_perception.survey.sites import MIN_HIT_SHARE, gather_sites

log = logging.getLogger(__name__)
WORK_NAME, PAGE_NAME = "survey_in_progress", "survey.html"
OUTPUT_NAMES = (
    "objects.csv", "sightings.csv", "objects.geojson", "thumbnails", "survey.json", PAGE_NAME,
    WORK_NAME,
)  # fmt: skip


def run_survey(
    jobs: Sequence[DiveJob],
    out: OutputFolder,
    separate: bool = False,
    processes: int | None = None,
    cluster: str | None = None,
) -> tuple[Survey, bool]:
    """Also whether a signal stopped it. What was found until then is written."""
    with out:
        work_folder = out.reserve(WORK_NAME)
        work_folder.mkdir(exist_ok=True)
        try:
            work = [partial(survey_dive, job) for job in jobs]
            outputs, stopped = run_jobs(work, [*map(_frame_count, jobs)], processes, cluster)
            dives = [_as_dive(job, output) for job, output in zip(jobs, outputs, strict=True)]
            if all(dive.error for dive in dives):
                raise InputError(" ".join(f"{dive.job.name}: {dive.error}" for dive in dives))
            survey = _combine(dives, separate, stopped)
            _write(survey, out)
        finally:
            shutil.rmtree(work_folder)
    return survey, stopped


def _frame_count(job: DiveJob) -> int | None:
    """For the progress bar. The job itself reports what is wrong with its input."""
    with collecting_notes([]), suppress(UwError, OSError):
        return open_source(job.location, job.topic).count
    return None


def _as_dive(job: DiveJob, output: Dive | BaseException) -> Dive:
    if isinstance(output, Dive):
        return output
    return Dive(job, error=str(output) if isinstance(output, UwError | OSError) else repr(output))


def _combine(dives: Sequence[Dive], separate: bool, stopped: bool) -> Survey:
    notes: list[str] = []
    with collecting_notes(notes):
        if stopped:
            log.warning("The survey was stopped early, so it covers only a part of its input.")
        sites = gather_sites(dives, separate)
        if doubtful := sum(site.drop_doubtful() for site in sites):
            log.warning(
                "Tracks that are left out, as they were detected in under %.0f%% of the frames "
                "that showed their place: %d. sightings.csv has their detections.",
                100 * MIN_HIT_SHARE, doubtful,
            )  # fmt: skip
    return Survey(dives, sites, notes)


def _write(survey: Survey, out: OutputFolder) -> None:
    out.write("objects.csv", csv_bytes(OBJECT_COLUMNS, (row.values() for row in survey.rows)))
    with out.reserve("sightings.csv").open("wb") as file:
        write_csv(file, SIGHTING_COLUMNS, survey.sighting_rows())
    thumbnails = [one.thumbnail.read() for one in survey.objects]
    for row, jpeg in zip(survey.rows, thumbnails, strict=True):
        out.write(row["thumbnail"], jpeg)
    for name, content in (("objects.geojson", survey.geojson()), ("survey.json", survey.summary())):
        if content:
            out.write(name, f"{json.dumps(content, indent=1)}\n".encode())
    out.write(PAGE_NAME, survey_page(survey, thumbnails))
