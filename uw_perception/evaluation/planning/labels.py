"""Each input's labels, and the classes that can be scored with them."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from uw_perception.datasets.labels import Annotation, Box, Labels, annotate, classes_in
from uw_perception.datasets.names import Lookup
from uw_perception.datasets.reading import read_labels
from uw_perception.errors import InputError
from uw_perception.evaluation.planning.inputs import OpenInput, Request
from uw_perception.evaluation.planning.pairing import pair_names, require_a_match
from uw_perception.frames.bags.detections import read_detections

log = logging.getLogger(__name__)


class InputLabels(NamedTuple):
    """One input's labels. No two inputs use one name for different labels."""

    names: Lookup[str]
    by_name: Mapping[str, Annotation]
    classes: Sequence[str]  # any other class was not labelled


NO_LABELS = InputLabels(Lookup({}, {}), {}, ())


def label_topic(each: OpenInput, given: str | None) -> str | None:
    return next((t for t in each.detection_topics() if given in (t, t.lstrip("/"))), None)


def find_labels(
    request: Request, inputs: Sequence[OpenInput], detector_classes: Sequence[str]
) -> tuple[list[InputLabels], set[str]]:
    """Each input's, and the names of all, with those that belong to no input."""
    if request.labels and not any(label_topic(each, request.labels) for each in inputs):
        labels = read_labels(Path(request.labels).expanduser(), detector_classes)
        labels = labels.renamed(request.renames)
        found = [
            InputLabels(names, _chosen(labels, names), labels.classes)
            for names in pair_names(labels.by_name, inputs, "labels")
        ]
        return found, set(labels.by_name)
    found = [_own_labels(each, request, bool(detector_classes)) for each in inputs]
    if request.labels:
        lookups = [each.names for each in found]
        require_a_match(lookups, inputs, f"labels on {request.labels}", "their stamps")
        # A topic lists no classes, and one that is not in this bag may be in the next.
        classes = [name for each in found for name in each.classes]
        found = [each._replace(classes=classes) for each in found]
    return found, {name for each in found for name in each.by_name}


def _chosen(labels: Labels, names: Lookup[str]) -> dict[str, Annotation]:
    return {n: labels.by_name[n] for n in (*names.by_name.values(), *names.by_stamp_ns.values())}


def _own_labels(each: OpenInput, request: Request, has_detector: bool) -> InputLabels:
    topic = label_topic(each, request.labels)
    if not (labels := _topic_labels(each, topic) if topic else has_detector and each.labels):
        return NO_LABELS
    labels = labels.renamed(request.renames)
    names = {key: f"{each.name}: {key}" for key in labels.by_name}
    lookup = Lookup({}, {int(key): n for key, n in names.items()}) if topic else Lookup(names, {})
    by_name = {names[key]: item for key, item in labels.by_name.items()}
    return InputLabels(lookup, by_name, labels.classes)


def _topic_labels(each: OpenInput, topic: str) -> Labels:
    assert each.source.bag
    by_stamp: dict[str, Annotation] = {}
    for stamp_ns, _, found in read_detections(each.source.bag, topic):
        boxes = [Box(label, tuple(corners)) for corners, _, label in found.rows()]
        item = annotate(f"{topic} in {each.source.bag.path}", boxes)
        if by_stamp.setdefault(str(stamp_ns), item) != item:
            raise InputError(f"{item.origin} has different labels for one stamp, {stamp_ns} ns.")
    return Labels(classes_in(by_stamp.values()), by_stamp)


def scored_classes(labels: Sequence[InputLabels], known: Collection[str]) -> tuple[str, ...]:
    """The detector's classes that the labels have too."""
    if not (items := {name: item for each in labels for name, item in each.by_name.items()}):
        return ()
    if not known:
        raise InputError("Labels need a detector to score; leave out --labels or --detector none.")
    folded = {name.casefold() for name in known}
    if not (used := classes_in(items.values())):
        raise InputError("The labels of these frames hold no boxes, so there is no AP to compute.")
    if not folded & {name.casefold() for name in used}:
        raise InputError(
            f"The labels' classes ({', '.join(used)}) match none of the detector's "
            f"({', '.join(known)}). Map them with --rename {used[0]}=NAME."
        )
    for item in items.values():
        unknown = Counter(box.label for box in item.boxes if box.label.casefold() not in folded)
        for name, count in unknown.items():
            text = "%s: skipped %d of '%s', a class that the detector does not report."
            log.warning(text, item.origin, count, name)
    declared = {name.casefold() for each in labels for name in each.classes}
    if absent := [name for name in known if name.casefold() not in declared]:
        log.warning("Not scored, as the labels have no such class: %s.", ", ".join(absent))
    return tuple(name for name in known if name not in absent)
