"""A bag's `Detection2DArray` topic."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from uw_perception.detect.detections import Detections
from uw_perception.errors import FrameError, InputError
from uw_perception.frames.bags.bag import Bag
from uw_perception.frames.frame import header_stamp_ns


class Stamped(NamedTuple):
    stamp_ns: int
    recorded_ns: int
    detections: Detections


def read_detections(bag: Bag, topic: str) -> Iterator[Stamped]:
    for _, recorded_ns, message in bag.read([topic]):
        if isinstance(message, FrameError):
            raise InputError(f"{topic} in {bag.path} is not vision_msgs 4 (ROS 2). {message}")
        yield Stamped(header_stamp_ns(message.header), recorded_ns, _convert(message))


def _convert(message: Any) -> Detections:
    rows = [
        (max((r.hypothesis for r in item.results), key=lambda h: h.score), item.bbox)
        for item in message.detections
        if item.results
    ]
    rows.sort(key=lambda row: -row[0].score)
    centres = np.reshape([(b.center.position.x, b.center.position.y) for _, b in rows], (-1, 2))
    halves = np.reshape([(b.size_x, b.size_y) for _, b in rows], (-1, 2)) / 2
    return Detections(
        np.hstack([centres - halves, centres + halves]).astype(np.float32),
        np.array([best.score for best, _ in rows], np.float32),
        [best.class_id for best, _ in rows],
    )
