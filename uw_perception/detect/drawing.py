"""Detections drawn on a frame."""

from collections.abc import Sequence

import cv2

from uw_perception.common.arrays import Pixels
from uw_perception.detect.detections import Detections

# Bright, and none of them the green or blue of water.
COLOURS_BGR = (
    (0, 215, 255), (255, 255, 255), (80, 110, 255), (255, 140, 255), (0, 160, 255),
    (200, 190, 255), (150, 255, 255),
)  # fmt: skip
FONT = cv2.FONT_HERSHEY_SIMPLEX


def colour_bgr(label: str, classes: Sequence[str]) -> tuple[int, int, int]:
    return COLOURS_BGR[classes.index(label) % len(COLOURS_BGR)]


def caption(detections: Detections, index: int) -> str:
    track = f" #{track_id}" if (track_id := detections.track_ids[index]) else ""
    return f"{detections.labels[index]}{track} {detections.scores[index]:.2f}"


def draw_detections(image_bgr: Pixels, detections: Detections, classes: Sequence[str]) -> Pixels:
    """An annotated copy. A class takes its colour from its place in `classes`."""
    canvas = image_bgr.copy()
    size = max(max(canvas.shape[:2]) / 1280, 0.7)
    line_px, text_scale = round(1.6 * size), 0.5 * size
    for index, (box_xyxy, _, label) in reversed(list(enumerate(detections.rows()))):
        x1, y1, x2, y2 = map(round, box_xyxy)
        colour = colour_bgr(label, classes)
        cv2.rectangle(canvas, (x1, y1), (x2, y2), colour, line_px)
        text = caption(detections, index)
        (width, height), descent = cv2.getTextSize(text, FONT, text_scale, 1)
        left = max(min(x1, canvas.shape[1] - width), 0)
        bottom = max(y1, height + descent)
        cv2.rectangle(canvas, (left, bottom - height - descent), (left + width, bottom), colour, -1)
        cv2.putText(
            canvas, text, (left, bottom - descent), FONT, text_scale, (0, 0, 0), 1, cv2.LINE_AA
        )
    return canvas
