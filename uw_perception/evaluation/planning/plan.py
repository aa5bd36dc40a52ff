"""A job for each input."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from uw_perception.common.notes import collecting_notes
from uw_perception.datasets.names import Lookup
from uw_perception.errors import InputError
from uw_perception.evaluation.planning.inputs import OpenInput, Request, open_inputs
from uw_perception.evaluation.planning.labels import (
    InputLabels,
    find_labels,
    label_topic,
    scored_classes,
)
from uw_perception.evaluation.planning.pairing import pair_names
from uw_perception.evaluation.planning.settings import Settings
from uw_perception.frames.images import list_images

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """What a worker is told about one input."""

    name: str
    location: str
    topic: str | None
    images: Sequence[Path]  # if only these, of all in the folder at `location`
    frame_count: int | None  # a guess, for the progress bar
    labels: InputLabels
    references: Lookup[str]  # their paths
    recorded_topic: str | None


@dataclass(frozen=True)
class Plan:
    """The jobs, and what planning found out."""

    jobs: Sequence[Job]
    failed: Mapping[str, str]  # the error of each input that did not open
    settings: Settings
    label_names: set[str]
    reference_names: set[str]
    notes: Sequence[str]


def make_plan(request: Request, settings: Settings) -> Plan:
    notes: list[str] = []
    with collecting_notes(notes):
        inputs, failed = open_inputs(request)
        labels, label_names = find_labels(request, inputs, settings.detector_classes)
        settings = replace(settings, classes=scored_classes(labels, settings.min_scores))
        references, reference_names = _find_references(request.reference, inputs)
        jobs = [
            Job(
                each.name,
                "sim" if each.name == "sim" else str(each.path),
                each.source.topic,
                each.images,
                each.source.count,
                own_labels,
                own_references,
                _recorded_topic(each, request.labels),
            )
            for each, own_labels, own_references in zip(inputs, labels, references, strict=True)
        ]
    return Plan(jobs, failed, settings, label_names, reference_names, notes)


def _find_references(
    location: Path | None, inputs: Sequence[OpenInput]
) -> tuple[list[Lookup[str]], set[str]]:
    if not location:
        return [Lookup({}, {})] * len(inputs), set()
    root = location if location.is_dir() else location.parent
    if not (paths := [location] if location.is_file() else list_images(location)):
        raise InputError(f"{location} holds no reference images.")
    whole = {path.relative_to(root).as_posix(): str(path.absolute()) for path in paths}
    lookups = [
        Lookup(
            {frame: whole[name] for frame, name in names.by_name.items()},
            {stamp: whole[name] for stamp, name in names.by_stamp_ns.items()},
        )
        for names in pair_names(whole, inputs, "references")
    ]
    return lookups, set(whole.values())


def _recorded_topic(each: OpenInput, labels: str | None) -> str | None:
    topics = [t for t in each.detection_topics() if t.rpartition("/")[2] == "detections"]
    topics = [topic for topic in topics if topic != label_topic(each, labels)]
    if len(topics) > 1:
        log.warning("The recorded detections are not scored, as there are several: %s.", topics)
    return topics[0] if len(topics) == 1 else None
