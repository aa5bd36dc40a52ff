"""Navigation for a video or a folder of stills, from a table or from the simulator."""

import logging
import math
from dataclasses import replace
from pathlib import PurePosixPath
from types import SimpleNamespace

import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.errors import InputError
from uw_perception.frames.frame import Frame
from uw_perception.frames.images import IMAGE_SUFFIXES
from uw_perception.frames.sources import Source
from uw_perception.locating.pose import IDENTITY
from uw_perception.survey.calibration import camera_info
from uw_perception.survey.geography import Georeference, east_north_m
from uw_perception.survey.navigation import Navigation, NavigationChoices, is_fix
from uw_perception.survey.navigation_file import NavigationTable
from uw_perception.water.camera import ALTITUDE_M, SimulatedCamera, simulated_poses

log = logging.getLogger(__name__)
FIXED_FRAME = "map"
DOWNWARD_XYZW = (0, math.sqrt(0.5), 0, math.sqrt(0.5))
# A table that starts later than this does not count from the video's first frame.
MAX_VIDEO_DELAY_S = 600.0


class _AltitudeNavigation(Navigation):
    """Has the frames `camera` and `altimeter` in its tree, and an altitude for any time."""

    def __init__(self, choices: NavigationChoices, source_name: str) -> None:
        super().__init__(choices)
        options = replace(self.locator.options, level_frame=FIXED_FRAME, target_frame=FIXED_FRAME)
        self._use(replace(options, range_topic=source_name))
        self.sources = {"navigation": source_name}

    def _add_altitude(self, stamp_ns: int, altitude_m: float) -> None:
        header = SimpleNamespace(frame_id="altimeter")
        reading = SimpleNamespace(header=header, range=altitude_m, min_range=0, max_range=0)
        self.locator.forget_readings()
        self.locator.add_reading(reading, stamp_ns)


class SimulatedNavigation(_AltitudeNavigation):
    """The simulated camera's own."""

    def __init__(self, choices: NavigationChoices, source: Source) -> None:
        super().__init__(choices, "sim")
        for frame in source.frames():
            for child, pose in simulated_poses(frame.time_s or 0.0).items():
                self.tree.add(FIXED_FRAME, child, frame.time_ns, *pose)
        size_wh = frame.decode_bgr().shape[1::-1]
        self.info = self.info or camera_info(size_wh, SimulatedCamera(size_wh).lens)

    def advance(self, frame: Frame) -> int | None:
        self._add_altitude(frame.time_ns or 0, ALTITUDE_M)
        return frame.time_ns


class TableNavigation(_AltitudeNavigation):
    """In a frame whose x is east and whose z is up."""

    def __init__(self, choices: NavigationChoices, table: NavigationTable, source: Source) -> None:
        super().__init__(choices, table.path.name)
        columns, count = table.columns, len(table.columns["altitude_m"])
        self.has_times = "time_s" in columns
        if not (self.has_times or source.kind == "frames"):
            raise InputError(f"{table.path} needs the column time_s for a video or a bag.")
        stamps_ns = np.rint(columns.get("time_s", 5.0 * np.arange(count)) * 1e9).astype(np.int64)
        self._start_ns, self._stills_ns = 0, {}
        if source.kind == "frames":
            self._stills_ns = _still_stamps_ns(table, stamps_ns.tolist(), source)
        elif not source.bag:
            self._start_ns = _video_start_ns(choices.video_start_s, int(stamps_ns.min()), table)
        self._stamps_ns, rows = np.unique(stamps_ns, return_index=True)
        self._altitudes_m = np.where(columns["altitude_m"] > 0, columns["altitude_m"], np.nan)[rows]

        self._fixes_deg = np.column_stack(
            [columns.get(name, np.zeros(count)) for name in ("latitude", "longitude")]
        )
        fixed, self._origin_deg = is_fix(*self._fixes_deg.T), None
        if columns.keys() >= {"x_m", "y_m"}:
            xy_m = np.column_stack([columns["x_m"], columns["y_m"]])
        elif fixed.any():
            self._origin_deg = self._fixes_deg[fixed][0]
            xy_m = east_north_m(self._fixes_deg, self._origin_deg)
            rows = rows[fixed[rows]]
        else:
            raise InputError(f"{table.path} has no valid latitude and longitude, in degrees.")
        # With no depth, the seabed is taken to lie at zero.
        z_m = -columns["depth_m"] if "depth_m" in columns else columns.get("z_m")
        if z_m is None:
            z_m = np.nan_to_num(columns["altitude_m"])
        points_m = np.column_stack([xy_m, z_m])
        self._fixes = (points_m[fixed], self._fixes_deg[fixed])
        turns = _camera_quaternions(columns, choices.camera_tilt_deg)
        for row in rows:
            self.tree.add(FIXED_FRAME, "camera", stamps_ns[row], turns[row], points_m[row])
            self.tree.add(FIXED_FRAME, "altimeter", stamps_ns[row], DOWNWARD_XYZW, points_m[row])

    def advance(self, frame: Frame) -> int | None:
        if frame.time_ns is not None:
            stamp_ns = frame.time_ns + self._start_ns
        elif (stamp_ns := self._stills_ns.get(frame.name, -1)) == -1:
            return None
        self._add_altitude(stamp_ns, self._altitude_m(stamp_ns))
        return stamp_ns

    def _altitude_m(self, stamp_ns: int) -> float:
        after = int(np.searchsorted(self._stamps_ns, stamp_ns))
        near = slice(max(after - 1, 0), after + 1)
        return float(np.interp(0, self._stamps_ns[near] - stamp_ns, self._altitudes_m[near]))

    def georeference(self, z_up: bool) -> Georeference | None:
        if self._origin_deg is not None:
            return Georeference(self._origin_deg, IDENTITY, 0.0)
        return Georeference.fit(*self._fixes, z_up) if len(self._fixes[0]) else None


def _video_start_ns(given_s: float | None, first_row_ns: int, table: NavigationTable) -> int:
    if given_s is not None:
        return round(given_s * 1e9)
    if first_row_ns / 1e9 < MAX_VIDEO_DELAY_S:
        return 0
    log.warning(
        "The video is taken to start at the first row of %s. If it does not, give --video-start.",
        table.path.name,
    )
    return first_row_ns


def _still_stamps_ns(
    table: NavigationTable, stamps_ns: list[int], source: Source
) -> dict[str, int]:
    names = [frame.name for frame in source.frames()]
    if not table.images:
        if not len(names) == len(stamps_ns) == table.row_count:
            raise InputError(
                f"{table.path} has {len(stamps_ns)} usable rows for {len(names)} stills. Add the "
                "column image, with each row's file name."
            )
        return dict(zip(names, stamps_ns, strict=True))
    # By any ending of the path that only one row has.
    rows: dict[tuple[str, ...], int | None] = {}
    for image, stamp_ns in zip(table.images, stamps_ns, strict=True):
        for ending in _endings(image):
            rows[ending] = None if ending in rows else stamp_ns
    found = {name: next((rows[e] for e in _endings(name) if e in rows), None) for name in names}
    known = {name: stamp_ns for name, stamp_ns in found.items() if stamp_ns is not None}
    if missing := [name for name in names if name not in known]:
        log.warning(
            "Stills that have no row of their own in %s: %d, such as %s.",
            table.path.name, len(missing), missing[0],
        )  # fmt: skip
    return known


def _endings(name: str) -> list[tuple[str, ...]]:
    path = PurePosixPath(name.replace("\\", "/").casefold())
    parts = (*path.parts[:-1], path.stem if path.suffix in IMAGE_SUFFIXES else path.name)
    return [parts[start:] for start in range(len(parts))]


def _camera_quaternions(columns: dict[str, Floats], tilt_deg: float) -> Floats:
    """A heading goes with a ship's pitch, bow up; a yaw with that of REP 103, bow down."""
    level = np.zeros(len(columns["altitude_m"]))
    roll, pitch = columns.get("roll_deg", level), columns.get("pitch_deg", level)
    if "heading_deg" in columns:
        yaw, pitch = 90 - columns["heading_deg"], -pitch
    else:
        yaw = columns["yaw_deg"]
    turns = np.column_stack([level, level, level, level + 1])
    # The last two turn the vehicle's frame into an optical one, with the image's top ahead.
    for axis, angles_deg in (
        (2, yaw),
        (1, pitch),
        (0, roll),
        (2, level - 90),
        (0, level + 180 + tilt_deg),
    ):
        half_rad = np.radians(angles_deg)[:, None] / 2
        # The product with a unit quaternion along that axis.
        along = np.column_stack(
            [
                np.cross(turns[:, :3], np.eye(3)[axis]) + turns[:, 3:] * np.eye(3)[axis],
                -turns[:, axis],
            ]
        )
        turns = turns * np.cos(half_rad) + along * np.sin(half_rad)
    return turns
