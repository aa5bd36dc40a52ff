"""What a worker is told about one input, and what it hands back."""

import math
from array import array
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.datasets.labels import Annotation
from uw_perception.datasets.names import Lookup
from uw_perception.evaluation.detection.matching import FrameMatch
from uw_perception.evaluation.gallery import Gallery

# Beside the enhancers: frames as they came, and the detections that a bag already holds.
RAW, RECORDED = "raw", "recorded"


@dataclass(frozen=True)
class Settings:
    enhancers: Mapping[str, str | None]  # each variant's name and model, starting with RAW
    detector: str | None
    backend: str
    min_score: float
    classes: tuple[str, ...] = ()  # those that are scored
    similar: tuple[tuple[str, ...], ...] = ()
    trained_on: str | None = None  # the enhancer whose output the detector learnt from
    # The variants that another program made: their pictures, by frame name in lower case.
    outside: Mapping[str, Mapping[str, Path]] = field(default_factory=dict)

    @property
    def featured(self) -> str:
        """The variant whose worst frames and timeline are shown: the first enhancer asked for."""
        return list(self.enhancers)[:2][-1]


@dataclass(frozen=True)
class Job:
    name: str
    location: str
    topic: str | None
    frame_count: int | None
    labels: Lookup[Annotation]
    references: Lookup[Path]
    recorded_topic: str | None = None
    images: tuple[Path, ...] = ()  # if only these, of all in the folder at `location`


class Table:
    """Columns of numbers with a row for each frame, NaN where nothing was measured."""

    def __init__(self) -> None:
        self._columns: dict[str, array[float]] = {}
        self._length = 0

    def append(self, row: Mapping[str, float]) -> None:
        for name in row.keys() - self._columns.keys():
            self._columns[name] = array("d", [math.nan] * self._length)
        for name, column in self._columns.items():
            column.append(row.get(name, math.nan))
        self._length += 1

    def __getitem__(self, name: str) -> Floats:
        return np.array(self._columns.get(name) or np.full(self._length, math.nan))


@dataclass
class Variant:
    table: Table = field(default_factory=Table)
    matches: list[FrameMatch] = field(default_factory=list)  # for the labelled frames
    counts: dict[str, int] = field(default_factory=dict)  # of distinct animals


@dataclass
class Replay:
    """One input's measurements. Frames that could not be used are only counted."""

    name: str
    error: str | None = None
    complete: bool = False
    notes: list[str] = field(default_factory=list)
    backend: str | None = None
    hardware: str | None = None
    is_stream: bool = False
    skipped: int = 0
    frame_names: list[str] = field(default_factory=list)
    stamps_ns: list[int | None] = field(default_factory=list)
    frames: Table = field(default_factory=Table)  # time_s and labelled
    variants: dict[str, Variant] = field(default_factory=dict)
    gallery: Gallery = field(default_factory=Gallery)
