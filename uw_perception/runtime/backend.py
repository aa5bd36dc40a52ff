"""The contract that every back end keeps."""

from typing import Protocol

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.letterbox import Letterbox


class DetectorGraph(Protocol):
    """A network whose input is letterboxed on the host."""

    @property
    def input(self) -> Pixels:
        """H×W×3 BGR, to be filled in place."""

    def run(self) -> Floats:
        """The output without its batch, valid until the next run."""


class Backend(Protocol):
    """Holds one frame at a time, wherever its hardware wants it.

    Calls come from one thread at a time, though not always the same one. Every array returned
    belongs to the caller.
    """

    name: str

    def redraw(self, picture: Pixels) -> Pixels:
        """What an image-to-image enhancer makes of its input, H×W×C."""

    def set_frame(self, image_bgr: Pixels) -> None:
        """Take the next frame, as yet uncorrected."""

    def set_correction(self, correction: Floats) -> None:
        """Have the next two calls see the frame through this correction."""

    def find_candidates(self, letterbox: Letterbox, min_score: float) -> Floats:
        """The detector's best rows, in its input's pixels. Any below `min_score` may be absent."""

    def enhanced_bgr(self) -> Pixels:
        """The corrected frame at full size."""

    def close(self) -> None:
        """Give back threads and device memory."""
