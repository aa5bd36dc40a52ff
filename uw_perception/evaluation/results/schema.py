"""The content of `results.json`, key for key. NaN and None mean "not measured"."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from uw_perception.evaluation.detection.scores import DetectionSummary
from uw_perception.evaluation.metrics.bootstrap import Interval


@dataclass(frozen=True)
class Percentiles:
    """Of one stage's times."""

    p50: float
    p95: float
    p99: float


@dataclass(frozen=True)
class StreamResult:
    """What only videos and bags have."""

    camera_hz: float
    counts: Mapping[str, int]
    dropped: float
    dropped_percent: float
    flicker_levels: float


@dataclass(frozen=True)
class VariantResult:
    """One variant's figures, on one input or on all."""

    frames: int
    detections_per_frame: float
    quality: Mapping[str, float]  # by a measure's key
    detection: DetectionSummary | None
    latency_ms: Mapping[str, Percentiles]  # by stage
    stream: StreamResult | None
    versus_raw: Mapping[str, Interval] | None = None  # by a measure's key


@dataclass(frozen=True)
class InputResult:
    """One dive, folder or dataset."""

    name: str
    complete: bool
    error: str | None
    frames: int
    skipped: int
    labelled: int
    referenced: int
    backend: str | None
    hardware: str | None
    notes: Sequence[str]
    variants: Mapping[str, VariantResult]


@dataclass(frozen=True)
class Ranking:
    """Raw frames and the enhancers, best first, by the best evidence that there is."""

    measure: str  # a measure's key
    order: Sequence[str]
    scenes: int
    # With enough labels or references: one to use, those that tie with it, and the rest.
    choice: str | None = None
    tied: Sequence[str] = ()
    ruled_out: Sequence[str] = ()


@dataclass(frozen=True)
class Coverage:
    """How well the labels and the frames fit each other."""

    unlabelled_frames: int
    orphan_labels: int | None  # with no frame; unknown after a stop
    small_objects_percent: float  # too small for the detector with these `tiles`
    advised_tiles: int | None


@dataclass(frozen=True)
class ReportedSettings:
    """What was asked for."""

    enhancers: Mapping[str, str | None]
    featured: str  # the best enhancer, or with no evidence the first; the report opens with it
    detector: str | None
    min_score: float | None  # if every class has the same
    min_scores: Mapping[str, float]
    classes: Sequence[str]
    similar: Sequence[Sequence[str]]
    detector_trained_on: str | None
    outside: Sequence[str]  # the variants that another program made
    parallel: bool


@dataclass(frozen=True)
class Results:
    """Everything but the verdict, which is made from this."""

    stopped: bool
    settings: ReportedSettings
    variants: Mapping[str, VariantResult]
    inputs: Sequence[InputResult]
    ranking: Ranking | None
    labels: Coverage | None
    notes: Sequence[str]
