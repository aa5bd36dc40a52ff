"""Where a frame lies in the detector's input."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.common.jit import flat_rows, kernel

PAD_LEVEL = 128


@kernel()
def _pick_thirds(rows: Pixels, out: Pixels) -> None:
    """The middle pixel of each 3×3. Steps of three vectorise, and one step of nine does not."""
    width = rows.shape[1] // 3
    planes = np.empty((3, width), np.uint8)
    blue, green, red = planes[0], planes[1], planes[2]
    for y in range(len(out)):
        row, out_row = rows[3 * y + 1], out[y]
        for x in range(width):
            blue[x], green[x], red[x] = row[3 * x], row[3 * x + 1], row[3 * x + 2]
        for x in range(width // 3):
            middle = 3 * x + 1
            out_row[3 * x], out_row[3 * x + 1] = blue[middle], green[middle]
            out_row[3 * x + 2] = red[middle]


@dataclass(frozen=True)
class Letterbox:
    """The frame keeps its proportions, in the top left corner.

    An upright frame is transposed to fill the wide input; our detector is trained for that.
    """

    frame_wh: tuple[int, int]
    scaled_wh: tuple[int, int]  # before any transposing
    transposed: bool

    @classmethod
    def fit(
        cls, frame_wh: tuple[int, int], input_wh: Sequence[int], may_transpose: bool = True
    ) -> "Letterbox":
        width, height = frame_wh
        transposed = may_transpose and height > width
        across, down = (height, width) if transposed else frame_wh
        scale = min(input_wh[0] / across, input_wh[1] / down)
        return cls(
            frame_wh, (max(round(width * scale), 1), max(round(height * scale), 1)), transposed
        )

    @property
    def content_wh(self) -> tuple[int, int]:
        return self.scaled_wh[::-1] if self.transposed else self.scaled_wh

    @property
    def picks_pixels(self) -> bool:
        """At full size or a third, as from 1080p, a bilinear resize mixes no pixels."""
        width, height = self.scaled_wh
        return self.frame_wh in ((width, height), (3 * width, 3 * height))

    def scale(self, frame_bgr: Pixels) -> Pixels:
        if not self.picks_pixels:
            return cv2.resize(frame_bgr, self.scaled_wh)
        if self.frame_wh == self.scaled_wh:
            return frame_bgr
        scaled_bgr = np.empty((*self.scaled_wh[::-1], 3), np.uint8)
        _pick_thirds(flat_rows(frame_bgr), scaled_bgr.reshape(len(scaled_bgr), -1))
        return scaled_bgr

    def paste(self, scaled_bgr: Pixels, input_bgr: Pixels) -> None:
        width, height = self.content_wh
        input_bgr[:height, :width] = cv2.transpose(scaled_bgr) if self.transposed else scaled_bgr
        input_bgr[height:] = PAD_LEVEL
        input_bgr[:, width:] = PAD_LEVEL

    def to_frame(self, boxes_xyxy: Floats) -> Floats:
        """Boxes in the input's pixels, as boxes in the frame's, clipped to it."""
        if self.transposed:
            boxes_xyxy = boxes_xyxy[:, [1, 0, 3, 2]]
        limits = np.array(self.frame_wh * 2, np.float32)
        scaled: Floats = boxes_xyxy * (limits / np.array(self.scaled_wh * 2, np.float32))
        return np.minimum(np.maximum(scaled, 0), limits)


def scale_to(input_wh: Sequence[int], frame_bgr: Pixels) -> Pixels:
    """The frame at the size at which a detector with this input sees it."""
    return Letterbox.fit((frame_bgr.shape[1], frame_bgr.shape[0]), input_wh).scale(frame_bgr)
