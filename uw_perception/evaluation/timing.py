"""How long the pipeline's stages take."""

import time
from collections import defaultdict

import numpy as np

from uw_perception.frames.frame import check_size
from uw_perception.pipeline import Pipeline
from uw_perception.water.camera import SimulatedCamera

WARM_UP_FRAMES = 5
# More than a processor's cache holds at 1080p, so that each frame arrives cold, as a camera's does.
DISTINCT_FRAMES = 8
RATE_HZ = 30


def time_stages(
    pipeline: Pipeline, size_wh: tuple[int, int], frame_count: int
) -> dict[str, tuple[float, float]]:
    """The median and 95th percentile in ms of each stage, and of the whole call as "total"."""
    check_size(*size_wh)
    camera = SimulatedCamera(size_wh)
    frames_bgr = [camera.view(time_s).image_bgr for time_s in range(DISTINCT_FRAMES)]
    samples_ms = defaultdict(list)
    for index in range(WARM_UP_FRAMES + frame_count):
        started_s = time.perf_counter()
        result = pipeline.process(frames_bgr[index % DISTINCT_FRAMES], index / RATE_HZ)
        total_ms = (time.perf_counter() - started_s) * 1000
        for stage, elapsed_ms in {**result.stage_ms, "total": total_ms}.items():
            samples_ms[stage].append(elapsed_ms)
    return {
        stage: tuple(np.percentile(values[WARM_UP_FRAMES:], (50, 95)).tolist())
        for stage, values in samples_ms.items()
    }
