"""tf without ROS: all of a recording's transforms, looked up as tf2 would."""

import math
from array import array
from functools import cached_property

import numpy as np

from uw_perception.common.arrays import Floats, Ints
from uw_perception.errors import PositionError
from uw_perception.locating.pose import IDENTITY, Numbers, Pose

# A pose is not interpolated over a gap that is longer than both of these.
MAX_GAP_S, MAX_GAP_STEPS = 1.0, 2.5


class _Edge:
    """A frame's poses in its parent. All are added before the first is looked up."""

    def __init__(self, parent: str, child: str, static: bool) -> None:
        self.parent, self.static, self._name = parent, static, f"'{child}' to '{parent}'"
        self.stamps_ns, self.values = array("q"), array("d")

    @cached_property
    def _sorted(self) -> tuple[Ints, Floats, float]:
        stamps_ns, rows = np.unique(self.stamps_ns, return_index=True)
        step_s = np.median(np.diff(stamps_ns)) / 1e9 if len(rows) > 1 else 0.0
        max_gap_s = max(MAX_GAP_S, MAX_GAP_STEPS * float(step_s))
        return stamps_ns, np.reshape(self.values, (-1, 7))[rows], max_gap_s

    @cached_property
    def latest(self) -> Pose:
        return Pose.from_quaternion(self.values[-7:-3], self.values[-3:])

    def at(self, stamp_ns: int) -> Pose:
        if self.static:
            return self.latest
        stamps_ns, values, max_gap_s = self._sorted
        after = int(np.searchsorted(stamps_ns, stamp_ns))
        if after == len(stamps_ns):
            raise self._fault(f"ends {(stamp_ns - stamps_ns[-1]) / 1e9:.3f} s before the frame")
        if stamps_ns[after] == stamp_ns:
            return Pose.from_quaternion(values[after, :4], values[after, 4:])
        if after == 0:
            raise self._fault(f"begins {(stamps_ns[0] - stamp_ns) / 1e9:.3f} s after the frame")
        gap_ns = stamps_ns[after] - stamps_ns[after - 1]
        if gap_ns / 1e9 > max_gap_s:
            raise self._fault(f"is missing for {gap_ns / 1e9:.1f} s")
        share, (a, b) = (stamp_ns - stamps_ns[after - 1]) / gap_ns, values[after - 1 : after + 1]
        return Pose.from_quaternion(_slerp(a[:4], b[:4], share), a[4:] + share * (b[4:] - a[4:]))

    def _fault(self, what: str) -> PositionError:
        return PositionError("transform", f"The transform (tf) from {self._name} {what}.")


def _slerp(a: Floats, b: Floats, share: float) -> Floats:
    """Not of unit length."""
    cosine = float(a @ b)
    angle_rad = max(math.acos(min(abs(cosine), 1)), 1e-6)
    towards = math.copysign(math.sin(share * angle_rad), cosine)
    between: Floats = a * math.sin((1 - share) * angle_rad) + b * towards
    return between


class TransformTree:
    """Its `at` is a `PoseAt`. As in tf2, a leading slash is no part of a frame's name."""

    def __init__(self) -> None:
        self._edges: dict[str, _Edge] = {}

    def add(
        self, parent: str, child: str, stamp_ns: int | None, xyzw: Numbers, origin_m: Numbers
    ) -> None:
        """A static transform has no stamp. A frame keeps its first parent."""
        parent, child = parent.lstrip("/"), child.lstrip("/")
        if child not in self._edges:
            if child in self.lineage(parent):
                return
            self._edges[child] = _Edge(parent, child, stamp_ns is None)
        if (edge := self._edges[child]).parent == parent:
            edge.stamps_ns.append(stamp_ns or 0)
            edge.values.extend((*xyzw, *origin_m))

    def detach(self, child: str) -> None:
        self._edges.pop(child.lstrip("/"), None)

    def lineage(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        frames = [frame.lstrip("/")]
        while edge := self._edges.get(frames[-1]):
            frames.append(edge.parent)
        return frames

    def moves(self, child: str) -> bool:
        """Whether a frame's pose in its parent ever changes."""
        edge = self._edges[child]
        return not edge.static and bool(np.ptp(np.reshape(edge.values, (-1, 7)), axis=0).any())

    def at(self, parent: str, child: str, stamp_ns: int) -> Pose:
        ours, theirs = self.lineage(child), self.lineage(parent)
        if ours[-1] != theirs[-1]:
            raise PositionError(
                "transform", f"There is no transform (tf) from '{child}' to '{parent}'."
            )
        poses = []
        for frames, others in ((ours, theirs), (theirs, ours)):
            poses.append(IDENTITY)
            for frame in frames:
                if frame not in others:
                    poses[-1] = poses[-1].moved(self._edges[frame].at(stamp_ns))
        return poses[0].moved(poses[1].inverse())
