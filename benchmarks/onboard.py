"""Tracking, positions and steadiness, against the simulator's truth and on real footage."""

import argparse
import statistics
import time

import numpy as np
from support.simulated_runs import false_tracks, flicker_ratio, survey

from uw_perception import Pipeline
from uw_perception.detect.detections import Detections
from uw_perception.locating.lens import Lens
from uw_perception.locating.pose import Pose
from uw_perception.locating.positions import on_seabed
from uw_perception.stream import Stream
from uw_perception.water.camera import ALTITUDE_M, SimulatedCamera


def crowd_ms() -> float:
    """Camera motion, tracking and positions for 50 objects in 720p frames."""
    camera, stream, samples_ms = SimulatedCamera((1280, 720)), Stream(), []
    lens = Lens(camera.lens, np.array([-0.2, 0.05, 0, 0, 0]))
    corners = np.array([(x, y) for x in range(50, 1200, 120) for y in range(50, 600, 120)], float)
    for index in range(100):
        view, moved = camera.view(index / 30), corners + np.array([0, index])
        found = Detections(np.hstack([moved, moved + 50]), np.full(50, 0.8), ["echinus"] * 50)
        started_s = time.perf_counter()
        stream.track(found, view.image_bgr, index / 30)
        pose = Pose(camera.rotation, view.camera_m)
        on_seabed(found.boxes_xyxy, lens, pose, ALTITUDE_M).moved(pose)
        samples_ms.append(1000 * (time.perf_counter() - started_s))
    return statistics.median(samples_ms)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--video", help="real footage, for flicker")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 105))
    a, pipeline = parser.parse_args(), Pipeline(backend="cpu")
    for seed in a.seeds:
        count, animals, errors = survey(seed)
        print(f"Seed {seed}: counted {count} of {animals}; position error {errors.mean():.1%} of "
              f"range, p95 {np.percentile(errors, 95):.1%}; false tracks in a minute of marine "
              f"snow: {false_tracks(pipeline, seed, 60)}")  # fmt: skip
    print(f"Tracking and positions for 50 objects: {crowd_ms():.2f} ms")
    if a.video:
        print(
            f"Change of mean colour: {flicker_ratio(pipeline, a.video):.2f}× a fixed correction's"
        )


if __name__ == "__main__":
    main()
