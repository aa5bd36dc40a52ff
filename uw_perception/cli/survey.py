"""List each object of one or more dives once, with its place, size and picture, and map them."""

import argparse
import sys
from pathlib import Path
from typing import Any

from uw_perception.cli.options import (
    add_option_flags,
    add_parallel_options,
    add_pipeline_options,
    add_run_options,
    chosen_options,
    within,
)
from uw_perception.errors import InputError
from uw_perception.frames.locations import redact
from uw_perception.parameters import PARAMETERS, POSITIONS

NAMES = (*POSITIONS, "swimming_classes")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="bags, videos, folders of stills, or 'sim'")
    add_run_options(parser)
    add("--navigation", type=Path, action="append", default=[], metavar="FILE.csv",
        help="poses and altitudes; give it once, or once for each input")  # fmt: skip
    add("--calibration", type=Path, metavar="FILE.yaml", help="in place of a bag's CameraInfo")
    add("--camera-tilt", type=within(float, -90.0, 90.0), default=0.0, metavar="DEGREES",
        help="with --navigation: from straight down towards the bow (0)")  # fmt: skip
    add("--video-start", metavar="TIME", help="the first frame's time in the navigation file")
    add("--odometry-topic", default="", help="if the bag has several, or in place of tf's")
    add("--fix-topic", default="", help="the NavSatFix topic, if the bag has several")
    add("--detect-rate-hz", type=within(float, 0.0, 1000.0), default=10.0, metavar="HZ",
        help="about how often to detect in faster footage; 0 is every frame (10)")  # fmt: skip
    add("--separate", action="store_true", help="the dives share no frame; do not merge them")
    add_option_flags(
        parser,
        NAMES,
        range_topic="The altimeter's Range, if the bag has several.",
        target_frame="The fixed tf frame of positions; empty is the highest.",
    )
    add_pipeline_options(parser)
    add_parallel_options(parser)


def _chosen_values(a: argparse.Namespace) -> dict[str, Any]:
    """Flags win over the parameter file, and that over the defaults."""
    from uw_perception.params_file import read_values

    table = {name: PARAMETERS[name] for name in NAMES}
    values = {name: option.default for name, option in table.items()}
    if a.params_file:
        values = read_values(a.params_file, table, a.node, a.camera, a.topic or "")
    return values | {name: value for name, value in vars(a).items() if name in table}


def _check_inputs(a: argparse.Namespace) -> None:
    places = [Path(location).expanduser().resolve() for location in a.inputs]
    for location, place in zip(a.inputs, places, strict=True):
        if location != "sim" and not place.exists():
            raise InputError(f"{redact(location)} does not exist; give a recording.")
        if places.count(place) > 1:
            raise InputError(f"{location} is given twice.")
    if len(a.navigation) not in (0, 1, len(a.inputs)):
        raise InputError(f"Give --navigation once, or once for each of the {len(places)} inputs.")


def run(arguments: argparse.Namespace) -> int:
    from tqdm.contrib.logging import logging_redirect_tqdm

    from uw_perception.common.output_folder import OutputFolder
    from uw_perception.locating.locator import LocatorOptions
    from uw_perception.survey.calibration import read_calibration
    from uw_perception.survey.dive import DiveJob
    from uw_perception.survey.navigation import NavigationChoices
    from uw_perception.survey.navigation_file import parse_time_s
    from uw_perception.survey.workflow import OUTPUT_NAMES, PAGE_NAME, WORK_NAME, run_survey

    a, options, values = arguments, chosen_options(arguments), _chosen_values(arguments)
    _check_inputs(a)
    swimming = frozenset(name.casefold() for name in values.pop("swimming_classes"))
    values["object_sizes"] = dict(values["object_sizes"])
    try:
        start_s = None if a.video_start is None else parse_time_s(a.video_start)
    except ValueError as error:
        raise InputError(f"--video-start must be seconds or a date and time: {error}") from error
    choices = NavigationChoices(
        LocatorOptions(**values),
        a.odometry_topic,
        a.fix_topic,
        a.calibration and read_calibration(a.calibration),
        a.camera_tilt,
        start_s,
    )
    names = [Path(location).resolve().name for location in a.inputs]
    names = names if len(set(names)) == len(names) else a.inputs
    tables = [path.resolve() for path in a.navigation] or [None]
    jobs = [
        DiveJob(
            index,
            name,
            location if location == "sim" else str(Path(location).expanduser().resolve()),
            a.topic,
            tables[index % len(tables)],
            options,
            choices,
            swimming,
            a.detect_rate_hz,
            (a.out / WORK_NAME).resolve(),
        )
        for index, (name, location) in enumerate(zip(names, a.inputs, strict=True))
    ]
    given = [Path(one) for one in (*a.inputs, *a.navigation, a.calibration, a.params_file) if one]
    out = OutputFolder(a.out, "survey", OUTPUT_NAMES, given, a.overwrite)
    with logging_redirect_tqdm():
        survey, stopped = run_survey(jobs, out, a.separate, a.jobs, a.cluster)
    for dive in survey.dives:
        used = "".join(f"; {part} {name}" for part, name in dive.sources.items())
        print(f"{dive.job.name}: frames {dive.frames}, with positions {dive.placed_frames}{used}")
    print("", survey.table().plain(), "", sep="\n")
    if survey.area_m2:
        print(f"Area seen: {survey.area_m2:.2f} m²")
    # A lone dive's notes have just been logged. Those of several came mixed, or not at all.
    for dive in survey.dives if len(jobs) > 1 or a.cluster else ():
        for note in filter(None, (dive.error, *dive.notes)):
            print(f"uw: {dive.job.name}: {note}", file=sys.stderr)
    print(f"The map and the objects: {a.out / PAGE_NAME}")
    if stopped:
        raise KeyboardInterrupt
    return 1 if any(dive.error for dive in survey.dives) else 0
