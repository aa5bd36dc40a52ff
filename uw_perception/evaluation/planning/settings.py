"""What is compared, and with which options."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from uw_perception.evaluation.planning.external import expand_names, pictures_in
from uw_perception.frames.mask_file import read_mask_bgr
from uw_perception.options import Options
from uw_perception.runtime.detectors.opening import open_detector
from uw_perception.runtime.enhancers import Method, open_enhancer
from uw_perception.runtime.models import Model, shipped_models

# Beside the enhancers: frames as they came, and the detections that a bag already holds.
RAW, RECORDED = "raw", "recorded"


@dataclass(frozen=True)
class Settings:
    """The same for every input. A variant is raw frames, or one enhancer's."""

    options: Options  # each variant puts its own enhancer in
    enhancers: Mapping[str, str | None]  # each variant's name and model, starting with RAW
    # The variants that another program made: their pictures, by frame name in lower case.
    external: Mapping[str, Mapping[str, Path]]
    detector_classes: Sequence[str]
    min_scores: Mapping[str, float]  # of the classes that the detector reports
    trained_on: str | None  # the enhancer whose output the detector learnt from
    similar: Sequence[Sequence[str]]
    classes: tuple[str, ...] = ()  # those that are scored


def choose_settings(
    options: Options, enhancers: Sequence[str], similar: Sequence[Sequence[str]]
) -> Settings:
    """Raw frames always take part, as what the enhancers are compared with."""
    variants: dict[str, str | None] = {RAW: None}
    external = {}
    for name in expand_names(enhancers):
        label = f"./{name}" if name == RECORDED else name
        if name != RAW and (pictures := pictures_in(name)):
            variants[label], external[label] = None, pictures
        elif name != RAW and (enhancer := open_enhancer(name)):
            variants[label] = _for_workers(enhancer)
    classes, min_scores, trained_on = [], {}, None
    if detector := open_detector(options.detector):
        classes, trained_on = detector.card.classes, detector.card.trained_on
        own = options.min_scores(classes, detector.card.min_scores)
        min_scores = {name: score for name, score in own.items() if score < math.inf}
        options = replace(options, detector=_for_workers(detector))
    if read_mask_bgr(options.mask) is not None:
        options = replace(options, mask=str(Path(options.mask).expanduser().resolve()))
    return Settings(options, variants, external, classes, min_scores, trained_on, similar)


def _for_workers(model: Model | Method) -> str:
    """A name or a path that holds in any working folder."""
    if not isinstance(model, Model):
        return model.name
    shipped = model.folder.is_relative_to(shipped_models())
    return model.folder.name if shipped else str(model.folder.resolve())
