"""What a worker hands back for one input."""

import math
from array import array
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.evaluation.detection.matching import FrameMatch
from uw_perception.evaluation.replay.gallery import Gallery


class FrameTable:
    """Columns of numbers with a row for each frame, NaN where nothing was measured."""

    def __init__(self) -> None:
        self.columns: dict[str, array[float]] = {}
        self._length = 0

    def append(self, row: Mapping[str, float]) -> None:
        for name in row.keys() - self.columns.keys():
            self.columns[name] = array("d", [math.nan] * self._length)
        for name, column in self.columns.items():
            column.append(row.get(name, math.nan))
        self._length += 1

    def __getitem__(self, name: str) -> Floats:
        return np.array(self.columns.get(name) or np.full(self._length, math.nan))


@dataclass
class VariantReplay:
    """One variant's measurements on one input."""

    table: FrameTable = field(default_factory=FrameTable)
    detections_by_class: FrameTable = field(default_factory=FrameTable)
    matches: list[FrameMatch] = field(default_factory=list)  # for the labelled frames
    counts: dict[str, int] = field(default_factory=dict)  # of distinct objects
    gallery: Gallery = field(default_factory=Gallery)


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
    frames: FrameTable = field(default_factory=FrameTable)  # time_s and labelled
    variants: dict[str, VariantReplay] = field(default_factory=dict)
    # The names of the labels and references that found their frames.
    used_labels: set[str] = field(default_factory=set)
    used_references: set[str] = field(default_factory=set)
    # The labelled objects, by the `tiles` at which each is large enough to find.
    objects_by_tiles: Counter[int] = field(default_factory=Counter)
