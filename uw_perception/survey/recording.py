"""Gathers one dive's sightings into tracks, and its frames into footprints."""

import json
import logging
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import Detections, centre_and_size
from uw_perception.detect.masking import is_whole
from uw_perception.errors import PositionError
from uw_perception.locating.locator import Located, Observation
from uw_perception.survey.footprints import MOVE_SHARE, Footprint, outline_in_frame
from uw_perception.survey.navigation import Navigation
from uw_perception.survey.objects import Measurement, SurveyObject, TrackSpan
from uw_perception.survey.spool import spool
from uw_perception.tracking.tracker import Track

log = logging.getLogger(__name__)
THUMBNAIL_PX, THUMBNAIL_MARGIN = 128, 1.4
# A thumbnail is replaced by a view whose score times size is this much greater.
BETTER_VIEW, CUT_VIEW_WEIGHT = 1.1, 0.2
# A frame goes into the mosaic when the footprint has moved by this share of its size.
MOSAIC_MOVE_SHARE, MOSAIC_FRAME_PX = 0.3, 640
# A track whose position leaps by this share of its range has passed to another object.
LEAP_SHARE = 0.5
# A turn of more than this a frame breaks tracks into pieces, which only their positions can join.
TURN_RAD = math.radians(1.5)
# Objects on the seabed that seem to move by more, as a share of the camera's travel, show a fault.
MAX_SLIDE_SHARE, MIN_SLIDES, MIN_TRAVEL_SHARE = 0.12, 5, 0.15


class SurveyFrame(NamedTuple):
    """What the pipeline made of one frame."""

    name: str
    stamp_ns: int | None  # in the navigation's clock
    time_s: float | None
    enhanced_bgr: Pixels
    detections: Detections
    tracks: list[Track]


@dataclass
class _Fault:
    message: str
    first_frame: str
    last_frame: str = ""
    frames: int = 0


@dataclass
class _Open:
    found: SurveyObject
    whole: list[Measurement] = field(default_factory=list)  # the first and the last
    in_turn: bool = False


class DiveRecorder:
    """`sightings` gets a line of JSON for each frame that has any."""

    def __init__(
        self,
        dive: int,
        navigation: Navigation,
        clear: Floats | None,
        swimming: frozenset[str],
        pictures: Path,
        sightings: IO[str],
    ) -> None:
        self._dive, self._navigation, self._swimming = dive, navigation, swimming
        self._outline, self._pictures, self._sightings = (
            outline_in_frame(clear),
            pictures,
            sightings,
        )
        self.objects: list[SurveyObject] = []
        self.footprints: list[Footprint] = []
        self.frames = self.placed_frames = 0
        self._open: dict[Track, _Open] = {}
        self._track_count = 0
        self._turn, self._is_turning = np.eye(3), False
        self._faults: dict[str, _Fault] = {}
        self._slides: list[float] = []
        self._latest: Footprint | None = None
        self._in_mosaic: Footprint | None = None

    def add(self, frame: SurveyFrame) -> None:
        frame_wh, found = frame.enhanced_bgr.shape[1::-1], frame.detections
        whole = is_whole(found.boxes_xyxy, frame_wh).tolist()
        measurements: dict[int, Measurement] = {}
        if located := self._locate(frame, frame_wh):
            at, last_turn, self._turn = located.positions, self._turn, located.camera.rotation
            self._is_turning = bool((last_turn * self._turn).sum() < 1 + 2 * math.cos(TURN_RAD))
            sizes_m, camera_m = at.sizes_wh_m.max(1).tolist(), located.camera.origin_m
            measurements = {
                index: Measurement(
                    at.points_m[row], at.covariances_m2[row], sizes_m[row], camera_m, whole[index]
                )
                for row, index in enumerate(at.indices.tolist())
            }
        rows = []
        for index, (track, (box_xyxy, score, label)) in enumerate(
            zip(frame.tracks, found.rows(), strict=True)
        ):
            measurement = measurements.get(index)
            one = self._follow(track, measurement)
            one.see(self.frames, frame.time_s, label, score)
            self._offer_view(one, frame, box_xyxy, score * (1 if whole[index] else CUT_VIEW_WEIGHT))
            numbers = [*measurement.point_m.tolist(), measurement.size_m] if measurement else []
            rows.append([one.spans[0].number, label, score, box_xyxy, numbers])
        if rows:
            print(json.dumps([frame.name, frame.time_s, rows]), file=self._sightings)
        for track in [track for track in self._open if track.ended]:
            self._close(track)
        self.frames += 1

    def _locate(self, frame: SurveyFrame, frame_wh: tuple[int, ...]) -> Located | None:
        navigation = self._navigation
        if not navigation.gives_positions or (frame.stamp_ns is None and navigation.fixed_frame):
            return None
        seen = Observation(
            frame.stamp_ns or 0,
            navigation.camera_frame,
            frame_wh,
            frame.detections,
            navigation.info,
        )
        located = None
        try:
            located = navigation.locator.locate(seen)
            if located.fault:
                raise located.fault
            if navigation.fixed_frame:
                self.placed_frames += 1
                self._cover(frame, seen, located)
        except PositionError as error:
            fault = self._faults.setdefault(error.kind, _Fault(str(error), frame.name))
            fault.last_frame, fault.frames = frame.name, fault.frames + 1
        return located

    def _cover(self, frame: SurveyFrame, seen: Observation, located: Located) -> None:
        locator = self._navigation.locator
        if seabed := locator.seabed(seen):
            lens = locator.lens(seen.info, seen.frame_wh)
            self._latest = new = Footprint.of(
                self._outline, lens, seen.frame_wh, located.camera, seabed
            )
            if new and (not self.footprints or new.shift_share(self.footprints[-1]) > MOVE_SHARE):
                self.footprints.append(new)
                if not self._in_mosaic or new.shift_share(self._in_mosaic) > MOSAIC_MOVE_SHARE:
                    self._keep_picture(new, frame.enhanced_bgr)
            self._latest_bgr = frame.enhanced_bgr
        if self._latest:
            self.footprints[-1].frames += 1

    def _keep_picture(self, footprint: Footprint, image_bgr: Pixels) -> None:
        scale = min(MOSAIC_FRAME_PX / max(image_bgr.shape), 1)
        size_wh = [max(round(side * scale), 1) for side in footprint.frame_wh]
        small_bgr = cv2.resize(image_bgr, size_wh, interpolation=cv2.INTER_AREA)
        footprint.picture, self._in_mosaic = spool(self._pictures, small_bgr), footprint

    def _follow(self, track: Track, measurement: Measurement | None) -> SurveyObject:
        if (known := self._open.get(track)) and measurement and self.stays(known.found):
            leap_m = math.dist(measurement.point_m, known.found.point_m)
            if leap_m > LEAP_SHARE * measurement.range_m:
                self._close(track)
        if track not in self._open:
            span = TrackSpan(self._dive, self._track_count, self.frames)
            self._open[track], self._track_count = _Open(SurveyObject([span])), span.number + 1
        known = self._open[track]
        if measurement:
            known.in_turn |= self._is_turning
            known.found.measure(measurement)
            if measurement.is_whole:
                known.whole[1:] = [measurement]
        return known.found

    def stays(self, one: SurveyObject) -> bool:
        """Whether it has a place on the map that it should keep."""
        is_placed = one.best is not None and bool(self._navigation.fixed_frame)
        return is_placed and one.label.casefold() not in self._swimming

    def _offer_view(
        self, one: SurveyObject, frame: SurveyFrame, box_xyxy: list[float], clarity: float
    ) -> None:
        x, y, width, height = centre_and_size(box_xyxy)
        if (merit := clarity * math.sqrt(width * height)) > BETTER_VIEW * one.thumbnail_merit:
            side = max(round(THUMBNAIL_MARGIN * max(width, height)), 8)
            view_bgr = _square(frame.enhanced_bgr, x, y, side)
            method = cv2.INTER_AREA if side > 2 * THUMBNAIL_PX else cv2.INTER_LINEAR
            one.thumbnail = cv2.resize(view_bgr, (THUMBNAIL_PX,) * 2, interpolation=method)
            one.thumbnail_merit = merit

    def _close(self, track: Track) -> None:
        known = self._open.pop(track)
        # A lone frame is all the evidence that there can be.
        known.found.is_confirmed = bool(track.id) or (self.frames == 1 and not track.ended)
        is_piece = known.in_turn and not track.is_twin and self.stays(known.found)
        if not (known.found.is_confirmed or is_piece):
            return
        known.found.thumbnail = spool(self._pictures, known.found.thumbnail)
        self.objects.append(known.found)
        if len(known.whole) == 2 and self.stays(known.found):
            first, last = known.whole
            travel_m = math.dist(first.camera_m, last.camera_m)
            if travel_m > MIN_TRAVEL_SHARE * first.range_m:
                self._slides.append(math.dist(first.point_m, last.point_m) / travel_m)

    def finish(self) -> None:
        for track in list(self._open):
            self._close(track)
        self.objects.sort(key=lambda one: one.spans[0].number)
        if (last := self._latest) and last is not self._in_mosaic:
            self.footprints += [] if last is self.footprints[-1] else [last]
            self._keep_picture(last, self._latest_bgr)
        for fault in self._faults.values():
            log.warning(
                "Frames with no positions: %d of %d, between frames %s and %s. %s",
                fault.frames, self.frames, fault.first_frame, fault.last_frame, fault.message,
            )  # fmt: skip
        if len(self._slides) >= MIN_SLIDES and (slide := np.median(self._slides)) > MAX_SLIDE_SHARE:
            log.warning(
                "Objects on the seabed seem to move %.0f%% as far as the camera, so positions, "
                "sizes and the area are wrong. Check the calibration's focal length, port_index, "
                "the altitude, and which way the camera's frame points.", 100 * slide,
            )  # fmt: skip


def _square(image_bgr: Pixels, x: float, y: float, side: int) -> Pixels:
    """Around a point, so that it is plain which object is meant. Beyond the frame it is black."""
    shift = np.array([[1.0, 0, round(side / 2 - x)], [0, 1, round(side / 2 - y)]])
    return cv2.warpAffine(image_bgr, shift, (side, side), flags=cv2.INTER_NEAREST)
