"""What tells where a dive's camera was, and how far from the seabed."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from uw_perception.frames.frame import Frame
from uw_perception.locating.locator import Locator, LocatorOptions
from uw_perception.locating.transform_tree import TransformTree
from uw_perception.survey.geography import Georeference


@dataclass(frozen=True)
class NavigationChoices:
    """What the user gave, beyond the input itself. Empty topics are found in the bag."""

    locator: LocatorOptions = field(default_factory=LocatorOptions)
    odometry_topic: str = ""
    fix_topic: str = ""
    calibration: Any = None  # as a CameraInfo
    camera_tilt_deg: float = 0.0
    video_start_s: float | None = None


class Navigation:
    """This class has none, and places only objects of known size, in the camera's frame."""

    def __init__(self, choices: NavigationChoices) -> None:
        self.tree, self.info = TransformTree(), choices.calibration
        self.camera_frame = "camera"
        self.has_times = True  # false if `advance` only numbers the stills
        self.sources: dict[str, str] = {}  # what was used, by its part
        self._use(replace(choices.locator, range_topic="", depth_topic="", target_frame=""))

    def _use(self, options: LocatorOptions) -> None:
        self.locator = Locator(options, self.tree.at)

    @property
    def fixed_frame(self) -> str:
        """Empty if there is none."""
        return self.locator.options.target_frame

    @property
    def gives_positions(self) -> bool:
        options = self.locator.options
        ranged = options.range_topic or options.depth_topic or options.object_sizes
        return self.info is not None and bool(ranged)

    def advance(self, frame: Frame) -> int | None:
        """Brings `info` and the locator's readings up to a frame. Gives its time, if it has one."""
        return frame.time_ns

    def georeference(self, z_up: bool) -> Georeference | None:
        return None


def is_fix(latitude_deg: Any, longitude_deg: Any) -> Any:
    """Receivers with no fix give NaN, or zero for both."""
    valid = (np.abs(latitude_deg) <= 90) & (np.abs(longitude_deg) <= 360)
    return valid & (np.hypot(latitude_deg, longitude_deg) > 0)
