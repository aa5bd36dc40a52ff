"""Ids that follow objects from frame to frame, and a count of the distinct ones.

norfair needs NumPy 1 from 1.23, and Roboflow's trackers NumPy 2, so neither installs beside Humble.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from uw_perception.common.arrays import Floats, Ints
from uw_perception.detect.detections import Detections

# A track gets an id, and is counted, once it has this many detections over this long.
CONFIRMING_HITS, CONFIRMING_S = 4, 0.2
# It ends after missing both this many frames and this long.
TENTATIVE_MISSES, TENTATIVE_GAP_S = 3, 0.1
CONFIRMED_MISSES, CONFIRMED_GAP_S = 3, 1.5
# Boxes grow by this share before they are compared, and by more for each second unseen
# (Yang et al., "Hard to track objects with irregular motions", WACV 2023).
BUFFER_SHARE, BUFFER_SHARE_PER_S = 0.5, 1.0
MIN_IOU = 0.25
# The detector wavers between classes, so another class may continue a track, if it fits better.
OTHER_CLASS_WEIGHT = 0.6
# Keeps a track that a stray box began from taking an animal's detections.
CONFIRMED_BONUS = 0.3
# An alpha-beta filter, which starts as a least-squares line and settles at these gains.
POSITION_GAIN, VELOCITY_GAIN = 0.5, 0.1


@dataclass
class _Track:
    id: int = 0
    hits: int = 0
    misses: int = 0
    age_s: float = 0.0
    unseen_s: float = 0.0
    votes: dict[str, float] = field(default_factory=dict)
    label: str = ""

    def is_alive(self) -> bool:
        if self.id:
            return self.misses < CONFIRMED_MISSES or self.unseen_s < CONFIRMED_GAP_S
        return self.misses < TENTATIVE_MISSES or self.unseen_s < TENTATIVE_GAP_S


class Confirmation(NamedTuple):
    """An object at the moment when it gets its id and is counted."""

    track_id: int
    label: str
    score: float
    box_xyxy: list[float]  # where it was last detected


class Tracker:
    def __init__(self, ids: Iterator[int]) -> None:
        self._ids = ids
        self.confirmed: list[Confirmation] = []  # by the last update
        self._ended: Counter[str] = Counter()
        self._tracks: list[_Track] = []
        # Centre, size, and the velocity that the camera's motion does not explain.
        self._states = np.zeros((0, 6))

    @property
    def counts(self) -> dict[str, int]:
        """Of all tracks so far, each under the class that it was most often given."""
        return dict(self._ended + Counter(track.label for track in self._tracks if track.id))

    def reset(self) -> None:
        """End every track. The counts stay, and ids are not used again."""
        self._keep([False] * len(self._tracks))

    def update(self, detections: Detections, elapsed_s: float, shift_xy: Floats) -> Ints:
        """Each detection's track id, or 0. `shift_xy` is how far the camera moved the scene."""
        tracks, states = self._tracks, self._states
        for track in tracks:
            track.misses += 1
            track.age_s += elapsed_s
            track.unseen_s += elapsed_s
        states[:, :2] += shift_xy + states[:, 4:] * elapsed_s
        low, high = detections.boxes_xyxy[:, :2], detections.boxes_xyxy[:, 2:]
        boxes = np.hstack([(low + high) / 2, high - low]).astype(float)
        unseen_s, hits = np.array([(t.unseen_s, t.hits) for t in tracks]).reshape(-1, 2).T
        owners = self._associate(_fits(states, boxes, unseen_s), detections.labels)
        own = owners[owners >= 0]
        states[own] = _corrected(states[own], boxes[owners >= 0], unseen_s[own], hits[own])

        self._states = np.vstack([states, boxes[owners < 0] @ np.eye(4, 6)])
        ids, self.confirmed = [], []
        for owner, (box_xyxy, score, label) in zip(owners.tolist(), detections.rows(), strict=True):
            if owner < 0:
                tracks.append(_Track(label=label))
            ids.append(self._hit(tracks[owner], label, score, box_xyxy))
        self._keep([track.is_alive() for track in tracks])
        return np.array(ids, np.int64)

    def _associate(self, iou: Floats, labels: list[str]) -> Ints:
        """The track of each detection, or -1. The best fits go first."""
        rows, columns = np.nonzero(iou >= MIN_IOU)
        pairs = []
        for row, column, fit in zip(
            rows.tolist(), columns.tolist(), iou[rows, columns].tolist(), strict=True
        ):
            track = self._tracks[row]
            fit *= 1 if track.label == labels[column] else OTHER_CLASS_WEIGHT
            if fit >= MIN_IOU:
                pairs.append((fit + CONFIRMED_BONUS * bool(track.id), row, column))
        owners, taken = [-1] * len(labels), set()
        for _, row, column in sorted(pairs, reverse=True):
            if owners[column] < 0 and row not in taken:
                owners[column] = row
                taken.add(row)
        return np.array(owners, np.int64)

    def _hit(self, track: _Track, label: str, score: float, box_xyxy: list[float]) -> int:
        track.hits, track.misses, track.unseen_s = track.hits + 1, 0, 0.0
        track.votes[label] = track.votes.get(label, 0) + score
        if track.votes[label] > track.votes[track.label]:
            track.label = label
        if not track.id and track.hits >= CONFIRMING_HITS and track.age_s >= CONFIRMING_S:
            track.id = next(self._ids)
            self.confirmed.append(Confirmation(track.id, track.label, score, box_xyxy))
        return track.id

    def _keep(self, alive: list[bool]) -> None:
        pairs = list(zip(self._tracks, alive, strict=True))
        if ended := [track.label for track, kept in pairs if track.id and not kept]:
            # A new counter, as another thread may be reading the old one.
            self._ended = self._ended + Counter(ended)
        self._tracks = [track for track, kept in pairs if kept]
        self._states = self._states[np.array(alive, bool)]


def _fits(states: Floats, boxes: Floats, unseen_s: Floats) -> Floats:
    """The IoU of each track's box with each detection's, both grown."""
    growth = (1 + BUFFER_SHARE + BUFFER_SHARE_PER_S * unseen_s)[:, None]
    shared = 1.0
    for axis in range(2):
        ours, theirs = states[:, 2 + axis, None], boxes[:, 2 + axis]
        apart = np.abs(states[:, axis, None] - boxes[:, axis]) / growth
        shared *= np.minimum((ours + theirs) / 2 - apart, np.minimum(ours, theirs)).clip(0)
    areas = (states[:, 2] * states[:, 3])[:, None] + boxes[:, 2] * boxes[:, 3]
    iou: Floats = shared / np.maximum(areas - shared, 1e-9)
    return iou


def _corrected(states: Floats, boxes: Floats, unseen_s: Floats, hits: Floats) -> Floats:
    errors, n = boxes - states[:, :4], hits[:, None] + 1
    position_gains = np.maximum(2 * (2 * n - 1) / (n * (n + 1)), POSITION_GAIN)
    # Half the least-squares gain, as two jittering boxes say little about speed.
    velocity_gains = np.maximum(3 / (n * (n + 1)), VELOCITY_GAIN) / unseen_s[:, None].clip(1e-3)
    moves = errors[:, :2]
    steps = [position_gains * moves, POSITION_GAIN * errors[:, 2:], velocity_gains * moves]
    corrected: Floats = states + np.hstack(steps)
    return corrected
