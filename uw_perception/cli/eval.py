"""Compare enhancers and score the detector on dives or datasets, and write a report."""

import argparse
import sys
from pathlib import Path

from uw_perception.cli.options import (
    SEVERAL_ENHANCERS,
    add_parallel_options,
    add_pipeline_options,
    add_run_options,
    chosen_options,
    comma_separated,
)

# The three echinoderms among the shipped detector's classes.
SIMILAR = [("holothurian", "echinus", "starfish")]


def _rename(text: str) -> tuple[str, str]:
    old, _, new = (part.strip() for part in text.partition("="))
    if not (old and new):
        raise argparse.ArgumentTypeError(f"must be OLD=NEW, not {text}")
    return old.casefold(), new


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="bags, videos, image folders or YOLO datasets")
    add_run_options(parser)
    add("--labels", help="YOLO or VOC folder, COCO file, or the bag's Detection2DArray topic")
    add("--reference", type=Path, metavar="DIR", help="reference images, named like the frames")
    add_pipeline_options(parser, enhancer=SEVERAL_ENHANCERS)
    add("--rename", type=_rename, nargs="+", action="extend", default=[], metavar="OLD=NEW",
        help="the detector's names for the labels' classes")  # fmt: skip
    add("--similar", type=comma_separated, nargs="+", default=SIMILAR, metavar="A,B",
        help=f"groups of classes that look alike ({','.join(SIMILAR[0])})")  # fmt: skip
    add_parallel_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from tqdm.contrib.logging import logging_redirect_tqdm

    from uw_perception.common.output_folder import OutputFolder
    from uw_perception.common.unlisted_results import eval_files
    from uw_perception.evaluation.evaluate import (
        OUTPUT_NAMES,
        REPORT_NAME,
        THRESHOLDS_NAME,
        evaluate,
    )
    from uw_perception.evaluation.planning.inputs import Request
    from uw_perception.evaluation.planning.settings import choose_settings
    from uw_perception.evaluation.report.tables import overview
    from uw_perception.evaluation.results.verdict import verdict

    a, options = arguments, chosen_options(arguments)
    request = Request(a.inputs, a.topic, a.labels, a.reference, dict(a.rename))
    settings = choose_settings(options, comma_separated(options.enhancer), a.similar)
    given = [Path(path) for path in (*a.inputs, a.labels, a.params_file) if path]
    out = OutputFolder(a.out, "eval", OUTPUT_NAMES, given, a.overwrite, eval_files(a.out))
    with logging_redirect_tqdm():
        results = evaluate(request, settings, out, a.jobs, a.cluster)
    print(overview(results).plain(), "", *verdict(results), sep="\n")
    print(f"\nThe report, with the definition of each measure: {a.out / REPORT_NAME}")
    if (a.out / THRESHOLDS_NAME).exists():
        print(f"The best confidence thresholds, as a parameter file: {a.out / THRESHOLDS_NAME}")
    errors = [each.error for each in results.inputs if each.error]
    for error in errors:
        print(f"uw: {error}", file=sys.stderr)
    if results.stopped:
        raise KeyboardInterrupt
    return 1 if errors else 0
