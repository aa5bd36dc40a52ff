"""Puts the dives that share a place on one map, and merges their objects."""

import logging
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from uw_perception.locating.pose import IDENTITY, Pose
from uw_perception.survey.dive import Dive
from uw_perception.survey.footprints import Footprint
from uw_perception.survey.merging import find_matches, merged
from uw_perception.survey.objects import SurveyObject

log = logging.getLogger(__name__)
MAX_APART_M = 500.0
# Fixes that put two frames nearer than this many times their scatter do not show that they differ.
SAME_FRAME_IN_ERRORS, SAME_FRAME_M = 2.0, 0.02
# Where two dives overlap, this share of their objects must match for their frames to be one.
MIN_MATCHED_SHARE, MIN_SHARED_OBJECTS = 0.25, 8
# An object must be detected in this share of the frames that showed its place from as near.
MIN_HIT_SHARE, RANGE_MARGIN = 0.25, 1.2


class Site:
    """Dives in one fixed frame, which is the first one's."""

    def __init__(self, dive: Dive) -> None:
        self.dives, self.resting = [dive], dive.resting
        self.first = dive
        self.seen = _union(dive.footprints)  # as a shapely geometry

    @cached_property
    def footprints(self) -> list[Footprint]:
        return [footprint for dive in self.dives for footprint in dive.footprints]

    def _pose_of(self, dive: Dive) -> Pose | None:
        """Of a dive's frame in ours, as far as fixes or names tell."""
        ours, theirs = self.first.georeference, dive.georeference
        is_namesake = (dive.fixed_frame, dive.z_up) == (self.first.fixed_frame, self.first.z_up)
        if not (ours and theirs and dive.footprints and self.first.footprints):
            return IDENTITY if is_namesake else None
        pose = theirs.pose_in(ours)
        path_m = np.array([footprint.camera.origin_m for footprint in dive.footprints])
        if shapely.multipoints(pose.apply(path_m)).distance(self.seen) > MAX_APART_M:
            return None
        shift_m = np.linalg.norm(pose.apply(path_m) - path_m, axis=1).mean()
        scatter_m = SAME_FRAME_IN_ERRORS * (ours.error_m + theirs.error_m) + SAME_FRAME_M
        return IDENTITY if is_namesake and shift_m < scatter_m else pose

    def take(self, dive: Dive) -> bool:
        """False if the dive does not belong here."""
        if (pose := self._pose_of(dive)) is None:
            return False
        _move(dive, pose)
        both, seen = self.resting + dive.resting, _union(dive.footprints)
        matches = find_matches(both, len(self.resting)) if self.resting else []
        shared = min(_count_within(self.seen, dive.resting), _count_within(seen, self.resting))
        matched = sum(match.is_supported for match in matches)
        if shared >= MIN_SHARED_OBJECTS and matched < MIN_MATCHED_SHARE * shared:
            log.warning(
                "By their navigation %s and %s cover the same seabed, but their objects do not "
                "match. They get separate maps, and whatever both saw counts twice.",
                self.first.job.name, dive.job.name,
            )  # fmt: skip
            _move(dive, pose.inverse())
            return False
        if not ((self.first.georeference and dive.georeference) or matched):
            log.warning(
                "With no fixes to compare, '%s' is taken to be one frame in %s and %s. If it was "
                "reset between them, add --separate.",
                dive.fixed_frame, self.first.job.name, dive.job.name,
            )  # fmt: skip
        if pose is IDENTITY:
            self.first.georeference = self.first.georeference or dive.georeference
        self.dives.append(dive)
        self.resting, self.seen = merged(both, matches), self.seen.union(seen)
        return True

    def drop_doubtful(self) -> int:
        """More frames give a false box more chances, so a count must go by shares to hold."""
        if not (self.resting and self.footprints):
            return 0
        points_m = np.array([one.point_m for one in self.resting])
        tree = shapely.STRtree([footprint.polygon() for footprint in self.footprints])
        objects, views = tree.query(shapely.points(points_m[:, :2]), "within")
        cameras_m = np.array([footprint.camera.origin_m for footprint in self.footprints])
        limits_m = RANGE_MARGIN * np.array([one.farthest_m for one in self.resting])
        near = np.linalg.norm(points_m[objects] - cameras_m[views], axis=1) < limits_m[objects]
        frames = np.array([footprint.frames for footprint in self.footprints])
        looks = np.bincount(objects, frames[views] * near, len(points_m))
        pairs = zip(self.resting, looks, strict=True)
        self.resting = [one for one, count in pairs if one.measured >= MIN_HIT_SHARE * count]
        return len(points_m) - len(self.resting)


def _union(footprints: Sequence[Footprint]) -> Any:
    return shapely.union_all([footprint.polygon() for footprint in footprints])


def _count_within(area: Any, objects: Sequence[SurveyObject]) -> int:
    x_m, y_m, _ = np.reshape([one.point_m for one in objects], (-1, 3)).T
    return int(shapely.contains_xy(area, x_m, y_m).sum())


def _move(dive: Dive, pose: Pose) -> None:
    for one in dive.resting + dive.others:
        one.move(pose)
    for footprint in dive.footprints:
        footprint.move(pose)


def gather_sites(dives: Sequence[Dive], separate: bool) -> list[Site]:
    sites: list[Site] = []
    for dive in dives:
        if dive.fixed_frame and (separate or not any(site.take(dive) for site in sites)):
            sites.append(Site(dive))
    return sites
