"""Ids that follow objects from frame to frame, and a count of the distinct ones.

norfair needs NumPy 1 from 1.23, and Roboflow's trackers NumPy 2, so neither installs beside Humble.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from uw_perception.common.arrays import Flags, Floats, Ints
from uw_perception.detect.detections import Detections, areas, pairwise_iou
from uw_perception.detect.masking import is_whole
from uw_perception.tracking.motion import SceneMotion

# A track gets an id, and is counted, once it has this many detections over this long.
CONFIRMING_HITS, CONFIRMING_S = 4, 0.2
# Slow frames give an object few looks. Up to this many, one detection confirms it. With each
# doubling, its scores must add up to this much more, so that the count does not depend on the rate.
FEW_LOOKS, SCORE_PER_DOUBLING = 1.6, 0.27
# What swims is in view for about this long, even if the camera stands still.
STAY_S = 4.0
# Frames that are further apart are stills, which no pilot aims.
FOLLOWING_S = 1.5
# A track ends after missing both this many frames and this long.
TENTATIVE_MISSES, TENTATIVE_GAP_S = 3, 0.1
CONFIRMED_MISSES, CONFIRMED_GAP_S = 3, 1.5
# Longer for an object that is still in view, and moves by under this share of its size a second.
RESTING_GAP_S, RESTING_SHARE_PER_S = 6.0, 0.5
# Or that is no further out of view than this share of the frame, as when the vehicle rolls.
SWAY_SHARE = 0.2
# Boxes grow by this share before they are compared, and by more for each second unseen
# (Yang et al., "Hard to track objects with irregular motions", WACV 2023).
BUFFER_SHARE, BUFFER_SHARE_PER_S, MAX_BUFFER_S = 0.5, 1.0, 1.0
MIN_IOU = 0.25
# The detector wavers between classes, so another class may continue a track, if it fits better.
OTHER_CLASS_WEIGHT = 0.6
# Of a box that the frame's edge cuts, the share that lies in the other box counts this much.
CUT_WEIGHT = 0.5
# Two boxes of different classes that overlap this much are on one object.
TWIN_IOU = 0.7
# Keeps a track that a stray box began from taking an animal's detections.
CONFIRMED_BONUS = 0.3
# An alpha-beta filter, which starts as a least-squares line and settles at these gains.
POSITION_GAIN, VELOCITY_GAIN = 0.5, 0.1


@dataclass(eq=False)
class Track:
    """One object, from its first detection. Its id is 0 until it is confirmed."""

    label: str  # the class that it was most often given
    id: int = 0
    ended: bool = False
    is_twin: bool = False  # a second box on an object that has an id
    hits: int = 0
    misses: int = 0
    age_s: float = 0.0
    unseen_s: float = 0.0
    votes: dict[str, float] = field(default_factory=dict)
    # Of its last detection.
    score: float = 0.0
    box_xyxy: list[float] = field(default_factory=list)

    def add(self, box_xyxy: list[float], score: float, label: str) -> None:
        self.hits, self.misses, self.unseen_s = self.hits + 1, 0, 0.0
        self.score, self.box_xyxy = score, box_xyxy
        self.votes[label] = self.votes.get(label, 0) + score
        if self.votes[label] > self.votes[self.label]:
            self.label = label

    def is_overdue(self) -> bool:
        if self.id:
            return self.misses >= CONFIRMED_MISSES and self.unseen_s >= CONFIRMED_GAP_S
        return self.misses >= TENTATIVE_MISSES and self.unseen_s >= TENTATIVE_GAP_S


class Confirmation(NamedTuple):
    """An object at the moment when it gets its id and is counted."""

    track_id: int
    label: str
    score: float
    box_xyxy: list[float]  # where it was last detected


class Tracker:
    """Matches each frame's detections to the tracks so far."""

    def __init__(self, ids: Iterator[int]) -> None:
        self._ids = ids
        self.confirmed: list[Confirmation] = []  # by the last update
        self.unregistered = 0  # slow frames that could not be laid on the one before
        self._ended: Counter[str] = Counter()
        self._tracks: list[Track] = []
        # Centre, size, and the velocity that the camera's motion does not explain.
        self._states = np.zeros((0, 6))

    @property
    def counts(self) -> dict[str, int]:
        """Of all tracks so far, each under the class that it was most often given."""
        return dict(self._ended + Counter(track.label for track in self._tracks if track.id))

    def update(self, detections: Detections, motion: SceneMotion) -> list[Track]:
        """Each detection's track. A stream's first frame ends all earlier tracks."""
        self.confirmed = []
        if not motion.elapsed_s:
            self._end([True] * len(self._tracks))
        self._predict(motion)
        low, high = detections.boxes_xyxy[:, :2], detections.boxes_xyxy[:, 2:]
        boxes = np.hstack([(low + high) / 2, high - low]).astype(float)
        if motion.is_slow:
            owners, looks = self._follow_slow(detections, boxes, motion)
        else:
            owners = self._follow_fast(detections, boxes)

        self._states = np.vstack([self._states, boxes[owners < 0] @ np.eye(4, 6)])
        seen = []
        for owner, (box_xyxy, score, label) in zip(owners.tolist(), detections.rows(), strict=True):
            if owner < 0:
                self._tracks.append(Track(label))
            seen.append(self._tracks[owner])
            seen[-1].add(box_xyxy, score, label)
        if motion.is_slow:
            self._confirm_slow(looks)
        else:
            ready = (t for t in seen if not t.id and t.hits >= CONFIRMING_HITS)
            self._confirm([track for track in ready if track.age_s >= CONFIRMING_S])
        overdue = [track.is_overdue() for track in self._tracks]
        self._end([late and not self._rests(row, motion) for row, late in enumerate(overdue)])
        return seen

    def _predict(self, motion: SceneMotion) -> None:
        for track in self._tracks:
            track.misses += 1
            track.age_s += motion.elapsed_s
            track.unseen_s += motion.elapsed_s
        states, warp = self._states, motion.homography
        if motion.is_slow:
            # What passes behind the camera is sent far out of view.
            divisors = (states[:, :2] @ warp[2, :2] + warp[2, 2])[:, None].clip(0.1)
            states[:, :2] = (states[:, :2] @ warp[:2, :2].T + warp[:2, 2]) / divisors
            states[:, 2:4] *= np.sqrt(np.linalg.det(warp) / divisors**3).clip(0.5, 2)
        else:
            states[:, :2] += warp[:2, 2]
        states[:, :2] += states[:, 4:] * motion.elapsed_s

    def _history(self) -> Floats:
        return np.array([(t.unseen_s, t.hits) for t in self._tracks]).reshape(-1, 2).T

    def _follow_fast(self, detections: Detections, boxes: Floats) -> Ints:
        states, (unseen_s, hits) = self._states, self._history()
        owners = self._associate(_fits(states, boxes, unseen_s), detections.labels)
        own = owners[owners >= 0]
        states[own] = _corrected(states[own], boxes[owners >= 0], unseen_s[own], hits[own])
        return owners

    def _follow_slow(
        self, detections: Detections, boxes: Floats, motion: SceneMotion
    ) -> tuple[Ints, float]:
        """Also in how many frames an object can be seen, by how far they overlap."""
        states, (unseen_s, hits), frame_wh = self._states, self._history(), motion.frame_wh
        last_xyxy = np.reshape([track.box_xyxy for track in self._tracks], (-1, 4))
        cut = ~(is_whole(last_xyxy, frame_wh)[:, None] & is_whole(detections.boxes_xyxy, frame_wh))
        # Between slow frames, what moved may well have stopped.
        stopped = states[:, :4] - states[:, 4:] @ np.eye(2, 4) * motion.elapsed_s
        fits = np.maximum(*(_fits(s, boxes, unseen_s * motion.measured) for s in (states, stopped)))
        fits = np.maximum(fits, CUT_WEIGHT * cut * _containment(states, detections.boxes_xyxy))
        owners = self._associate(fits, detections.labels)
        fresh = np.array([track.misses == 1 for track in self._tracks], bool)
        if not (owners >= 0).any() and motion.elapsed_s < FOLLOWING_S:
            # A pilot keeps an object in the middle, whatever the scene behind it does.
            ious = pairwise_iou(last_xyxy, detections.boxes_xyxy) * fresh[:, None]
            unmoved = self._associate(ious, detections.labels)
            if 2 * (unmoved >= 0).sum() >= max(fresh.sum(), len(boxes)):
                owners, cut = unmoved, np.ones_like(cut)
        matched = np.flatnonzero(owners >= 0)
        if not motion.measured and len(boxes):
            # Murk may hide the seabed but not the objects. Then most are where they should be.
            expected = (fresh & _is_inside(states[:, :2], frame_wh)).sum()
            familiar = _is_inside(boxes[:, :2] - motion.shift_xy, frame_wh).sum()
            if 2 * len(matched) < max(expected, familiar, 1):
                self.unregistered += 1
                self._confirm_slow(1)
                self._end([True] * len(self._tracks))
                return np.full(len(boxes), -1), 1
        own = owners[matched]
        moved = _corrected(states[own], boxes[matched], unseen_s[own], hits[own])
        states[own, 4:] = np.where(cut[own, matched, None], states[own, 4:], moved[:, 4:])
        states[own, :4] = boxes[matched]
        return owners, 1 / max(*np.abs(motion.shift_xy) / frame_wh, motion.elapsed_s / STAY_S)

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

    def _confirm_slow(self, looks: float) -> None:
        needed = SCORE_PER_DOUBLING * math.log2(looks / FEW_LOOKS)
        tentative = (track for track in self._tracks if not track.id)
        self._confirm(
            [t for t in tentative if sum(t.votes.values()) >= needed or t.hits >= CONFIRMING_HITS]
        )

    def _confirm(self, tracks: list[Track]) -> None:
        for track in tracks:
            others = [t.box_xyxy for t in self._tracks if t.id and t.misses == track.misses]
            ious = pairwise_iou(np.array([track.box_xyxy]), np.reshape(others, (-1, 4)))
            track.is_twin = bool((ious > TWIN_IOU).any())
            if not track.is_twin:
                track.id = next(self._ids)
                self.confirmed.append(
                    Confirmation(track.id, track.label, track.score, track.box_xyxy)
                )

    def _rests(self, row: int, motion: SceneMotion) -> bool:
        track, (x, y, width, height, *velocity) = self._tracks[row], self._states[row].tolist()
        return (
            bool(track.id)
            and track.unseen_s < RESTING_GAP_S
            and abs(x / motion.frame_wh[0] - 0.5) < 0.5 + SWAY_SHARE
            and abs(y / motion.frame_wh[1] - 0.5) < 0.5 + SWAY_SHARE
            and math.hypot(*velocity) < RESTING_SHARE_PER_S * max(width, height)
        )

    def _end(self, ending: list[bool]) -> None:
        if not any(ending):
            return
        for track, ends in zip(self._tracks, ending, strict=True):
            track.ended = ends
        # A new counter, as another thread may be reading the old one.
        self._ended = self._ended + Counter(t.label for t in self._tracks if t.id and t.ended)
        self._tracks = [track for track in self._tracks if not track.ended]
        self._states = self._states[~np.array(ending)]


def _is_inside(points_xy: Floats, frame_wh: tuple[int, ...]) -> Flags:
    return np.asarray(((points_xy > 0) & (points_xy < frame_wh)).all(1))


def _containment(states: Floats, boxes_xyxy: Floats) -> Floats:
    """How much of the smaller box lies in the larger, for each track and detection."""
    ours_xyxy = np.hstack([states[:, :2] - states[:, 2:4] / 2, states[:, :2] + states[:, 2:4] / 2])
    iou, ours, theirs = pairwise_iou(ours_xyxy, boxes_xyxy), areas(ours_xyxy), areas(boxes_xyxy)
    shared = iou / (1 + iou) * np.add.outer(ours, theirs)
    share: Floats = shared / np.minimum.outer(ours, theirs).clip(1e-9)
    return share


def _fits(states: Floats, boxes: Floats, unseen_s: Floats) -> Floats:
    """The IoU of each track's box with each detection's, both grown."""
    growth = (1 + BUFFER_SHARE + BUFFER_SHARE_PER_S * np.minimum(unseen_s, MAX_BUFFER_S))[:, None]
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
