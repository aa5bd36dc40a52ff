"""One lap of the simulated camera, as frames."""

import math
from collections.abc import Iterator
from functools import partial

from uw_perception.common.arrays import Pixels
from uw_perception.frames.frame import Frame, numbered
from uw_perception.frames.sources.base import Source, Span
from uw_perception.water.camera import LAP_S, SimulatedCamera

RATE_HZ = 15.0


def open_simulator(span: Span) -> Source:
    camera = SimulatedCamera()
    count = math.ceil(LAP_S * RATE_HZ)

    def render(time_s: float) -> Pixels:
        return camera.view(time_s).image_bgr

    def frames() -> Iterator[Frame]:
        for index in range(count):
            time_s = index / RATE_HZ
            yield Frame(numbered(index), partial(render, time_s), round(time_s * 1e9))

    return Source("video", lambda: span.cut(frames()), span.frame_count(count, RATE_HZ), RATE_HZ)
