"""From what the user gave to jobs, with every fault that can be found before the long run."""

import logging
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from uw_perception.datasets import yolo
from uw_perception.datasets.labels import (
    Annotation,
    Box,
    Labels,
    annotate,
    classes_in,
    merge_classes,
)
from uw_perception.datasets.names import Lookup, match_names, name_of, stamp_in
from uw_perception.datasets.reading import read_dataset, read_labels
from uw_perception.errors import InputError, UwError
from uw_perception.evaluation.job import Job, Replay
from uw_perception.frames.bags.bag import bag_files
from uw_perception.frames.bags.detections import read_detections
from uw_perception.frames.bags.message_types import DETECTIONS_TYPE
from uw_perception.frames.folders import VIDEO_SUFFIXES
from uw_perception.frames.frame import numbered
from uw_perception.frames.images import list_files, list_images, natural_order
from uw_perception.frames.sources import Source, open_images, open_source
from uw_perception.frames.sources.bag import is_our_output

log = logging.getLogger(__name__)
Item = TypeVar("Item")


@dataclass(frozen=True)
class Request:
    inputs: Sequence[str]
    topic: str | None = None
    labels: str | None = None  # a path, or a topic of the bags
    reference: Path | None = None
    renames: Mapping[str, str] = field(default_factory=dict)


class Plan(NamedTuple):
    jobs: list[Job]
    failed: list[Replay]
    classes: tuple[str, ...]  # those that are scored


class _Input(NamedTuple):
    name: str
    path: Path
    source: Source
    # Set for a dataset, which brings its own.
    labels: Labels | None = None
    images: tuple[Path, ...] = ()


def make_plan(request: Request, detector_classes: Sequence[str]) -> Plan:
    inputs, failed = [], []
    for name in dict.fromkeys(name for given in request.inputs for name in _expand(given)):
        try:
            inputs.append(_open(name, request))
        except (UwError, OSError) as error:
            failed.append(Replay(name, str(error)))
    if not inputs:
        raise InputError(" ".join(str(replay.error) for replay in failed))

    labels, lookups = _find_labels(request, inputs, detector_classes)
    classes = _scored_classes(labels, lookups, detector_classes) if labels else ()
    references = [Lookup[Path]({}, {})] * len(inputs)
    if request.reference:
        references = _assign(_list_references(request.reference), inputs, "references")
    jobs = []
    for each, own_labels, own_references in zip(inputs, lookups, references, strict=True):
        recorded = _recorded_topic(each.source, request.labels)
        location = "sim" if each.name == "sim" else str(each.path)
        place = (each.name, location, each.source.topic, each.source.count)
        jobs.append(Job(*place, own_labels, own_references, recorded, each.images))
    return Plan(jobs, failed, classes)


def _expand(given: str) -> list[str]:
    """A folder of dives stands for each video and bag in it."""
    path = Path(given).expanduser()
    if not path.is_dir() or yolo.find_description(path):
        return [given]
    dives = [
        *list_files(path, VIDEO_SUFFIXES),
        *(p for p in path.glob("[!.]*/") if p.is_dir() and bag_files(p)),
    ]
    loose = bag_files(path)
    # The parts of one split bag differ only in a closing number.
    if len({re.sub(r"_\d+\..*", "", file.name) for file in loose}) > 1:
        dives, loose = dives + loose, []
    rest = [given] if loose or not dives or (list_images(path) and not bag_files(path)) else []
    return [*map(str, sorted(dives, key=natural_order)), *rest]


def _open(name: str, request: Request) -> _Input:
    path = Path(name).expanduser().absolute()
    description = yolo.find_description(path)
    if request.labels or not description:
        source = open_source(name, request.topic if bag_files(path) else None)
        if source.topic and is_our_output(source.topic):
            log.warning("%s: 'raw' is %s, which the node had already enhanced.", name, source.topic)
        return _Input(name, path, source)
    dataset = read_dataset(description, "val")
    paths = tuple(path for path, _ in dataset.images)
    folder = Path(os.path.commonpath([path.parent for path in paths]))
    source = open_images(folder, paths)
    by_name = {f.name: item for f, (_, item) in zip(source.frames(), dataset.images, strict=True)}
    return _Input(name, folder, source, Labels(dataset.classes, by_name), paths)


def _find_labels(
    request: Request, inputs: Sequence[_Input], detector_classes: Sequence[str]
) -> tuple[list[Labels], list[Lookup[Annotation]]]:
    if request.labels and not any(_label_topic(e.source, request.labels) for e in inputs):
        labels = read_labels(Path(request.labels).expanduser(), detector_classes)
        labels = labels.renamed(request.renames)
        return [labels], _assign(labels.by_name, inputs, "labels")
    found, lookups = [], []
    for each in inputs:
        lookup = Lookup[Annotation]({}, {})
        if each.labels and detector_classes:
            found.append(each.labels.renamed(request.renames))
            lookup = Lookup(found[-1].by_name, {})
        elif topic := _label_topic(each.source, request.labels):
            found.append(_topic_labels(each.source, topic).renamed(request.renames))
            lookup = Lookup({}, {int(stamp): item for stamp, item in found[-1].by_name.items()})
        lookups.append(lookup)
    if request.labels:
        _require_a_match(lookups, inputs, f"labels on {request.labels}", "their stamps")
    return found, lookups


def _detection_topics(source: Source) -> list[str]:
    return source.bag.topics_of(DETECTIONS_TYPE) if source.bag else []


def _label_topic(source: Source, given: str | None) -> str | None:
    return next((t for t in _detection_topics(source) if given in (t, t.lstrip("/"))), None)


def _recorded_topic(source: Source, labels: str | None) -> str | None:
    topics = [t for t in _detection_topics(source) if t.rpartition("/")[2] == "detections"]
    topics = [topic for topic in topics if topic != _label_topic(source, labels)]
    if len(topics) > 1:
        log.warning("The recorded detections are not scored, as there are several: %s.", topics)
    return topics[0] if len(topics) == 1 else None


def _topic_labels(source: Source, topic: str) -> Labels:
    assert source.bag
    by_stamp: dict[str, Annotation] = {}
    for stamp_ns, _, found in read_detections(source.bag, topic):
        boxes = [Box(label, tuple(corners)) for corners, _, label in found.rows()]
        item = annotate(f"{topic} in {source.bag.path}", boxes)
        if by_stamp.setdefault(str(stamp_ns), item) != item:
            raise InputError(f"{item.origin} has different labels for one stamp, {stamp_ns} ns.")
    return Labels(classes_in(by_stamp.values()), by_stamp)


def _list_references(location: Path) -> dict[str, Path]:
    root = location if location.is_dir() else location.parent
    paths = [location] if location.is_file() else list_images(location)
    if not paths:
        raise InputError(f"{location} holds no reference images.")
    return {path.relative_to(root).as_posix(): path.absolute() for path in paths}


def _frame_paths(each: _Input) -> Iterator[tuple[str, str]]:
    """Each name that a frame goes by, as a whole path, and its name in its source."""
    if each.source.kind == "frames":
        folder = each.path if each.path.is_dir() else each.path.parent
        yield from ((f"{folder}/{frame.name}", frame.name) for frame in each.source.frames())
        return
    stream = each.path if each.path.is_dir() else each.path.with_suffix("")
    for name in map(numbered, range(each.source.count or 0)):
        yield from ((f"{stream}/{prefix}{name}", name) for prefix in ("", "frame_"))


def _assign(items: Mapping[str, Item], inputs: Sequence[_Input], what: str) -> list[Lookup[Item]]:
    frames = {p: (i, name) for i, each in enumerate(inputs) for p, name in _frame_paths(each)}
    by_name: list[dict[str, Item]] = [{} for _ in inputs]
    for path, key in match_names(items, frames).items():
        by_name[frames[path][0]][frames[path][1]] = items[key]
    by_stamp = {stamp: item for key, item in items.items() if (stamp := stamp_in(name_of(key)))}
    lookups = [Lookup(own, by_stamp) for own in by_name]
    example = f"a name such as '{next(iter(items), '')}'"
    _require_a_match(lookups, inputs, f"{len(items)} {what}", example)
    return lookups


def _require_a_match(
    lookups: Sequence[Lookup[Item]], inputs: Sequence[_Input], what: str, example: str
) -> None:
    pairs = list(zip(lookups, inputs, strict=True))
    by_stamp = (
        lookup.find(frame.name, frame.stamp_ns)
        for lookup, each in pairs
        if lookup.by_stamp_ns and each.source.kind == "bag"
        for frame in each.source.frames()
    )
    if not (any(lookup.by_name for lookup in lookups) or any(by_stamp)):
        first = next(inputs[0].source.frames())
        stamp = f", stamped {first.stamp_ns} ns" if first.stamp_ns is not None else ""
        raise InputError(
            f"The {what} match no frame by {example}. The first frame is '{first.name}'{stamp}."
        )


def _scored_classes(
    labels: Sequence[Labels], lookups: Sequence[Lookup[Annotation]], known: Sequence[str]
) -> tuple[str, ...]:
    """The detector's classes that the labels have too."""
    if not known:
        raise InputError("Labels need a detector to score; leave out --labels or --detector none.")
    items = {id(i): i for k in lookups for i in (*k.by_name.values(), *k.by_stamp_ns.values())}
    folded = {name.casefold() for name in known}
    if not (used := classes_in(items.values())):
        raise InputError("The labels of these frames hold no boxes, so there is no AP to compute.")
    if not folded & {name.casefold() for name in used}:
        raise InputError(
            f"The labels' classes ({', '.join(used)}) match none of the detector's "
            f"({', '.join(known)}). Map them with --rename {used[0]}=NAME."
        )
    for item in items.values():
        for name, count in Counter(
            b.label for b in item.boxes if b.label.casefold() not in folded
        ).items():
            log.warning(
                "%s: skipped %d of '%s', a class the detector lacks.", item.origin, count, name
            )
    declared = {name.casefold() for name in merge_classes(each.classes for each in labels)}
    if absent := [name for name in known if name.casefold() not in declared]:
        log.warning("Not scored, as the labels have no such class: %s.", ", ".join(absent))
    return tuple(name for name in known if name not in absent)
