"""Runs of the simulated camera, marine snow and real clips, with what they measure."""

from collections import Counter
from collections.abc import Iterator

import cv2
import numpy as np

from uw_perception import Pipeline
from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import Detections
from uw_perception.enhance.kernel import CorrectionKernel
from uw_perception.frames.sources import open_source
from uw_perception.locating.lens import Lens
from uw_perception.locating.pose import Pose
from uw_perception.locating.positions import on_seabed
from uw_perception.runtime.cpu.predictor import Predictor
from uw_perception.runtime.models import open_model
from uw_perception.stream import Stream
from uw_perception.water.animals import SPECIES
from uw_perception.water.camera import ALTITUDE_M, SimulatedCamera, View

SIZE_WH = (640, 360)
RATE_HZ = 15
JITTER_SHARE, MISSED_SHARE, FALSE_PER_FRAME = 0.05, 0.2, 1.0
STAYS_FRAMES = RATE_HZ // 2


def spoil(view: View, rng: np.random.Generator) -> tuple[Detections, Floats]:
    """The true boxes as a poor detector would give them, and the true centres of those it kept."""
    kept = np.flatnonzero(rng.random(len(view.labels)) > MISSED_SHARE)
    true_xyxy = view.boxes_xyxy[kept]
    sides = np.tile(true_xyxy[:, 2:] - true_xyxy[:, :2], 2)
    corners = rng.random((rng.poisson(FALSE_PER_FRAME), 2)) * np.subtract(SIZE_WH, 50)
    false_xyxy = np.hstack([corners, corners + rng.uniform(15, 50, corners.shape)])
    boxes_xyxy = np.vstack(
        [true_xyxy + rng.normal(0, JITTER_SHARE, sides.shape) * sides, false_xyxy]
    )
    labels = [view.labels[i] for i in kept] + rng.choice(list(SPECIES), len(corners)).tolist()
    return Detections(boxes_xyxy, rng.uniform(0.3, 1, len(labels)), labels), view.centres_m[kept]


def survey(seed: int, seconds: int = 60) -> tuple[int, int, Floats]:
    """The count, the animals that were in view for half a second, and errors as shares of range."""
    camera, rng, stream = SimulatedCamera(SIZE_WH, seed=seed), np.random.default_rng(seed), Stream()
    lens, frames_seen, errors = Lens(camera.lens, np.zeros(4)), Counter(), []
    for time_s in np.arange(seconds * RATE_HZ) / RATE_HZ:
        view = camera.view(time_s)
        frames_seen.update(map(tuple, view.centres_m.round(6)))
        found, true_m = spoil(view, rng)
        stream.track(found, view.image_bgr, time_s)
        pose = Pose(camera.rotation, view.camera_m)
        placed = on_seabed(found.boxes_xyxy[: len(true_m)], lens, pose, ALTITUDE_M).moved(pose)
        off_m, range_m = (
            np.linalg.norm(p - true_m, axis=1) for p in (placed.points_m, view.camera_m)
        )
        errors += list(off_m / range_m)
    animals = sum(frames >= STAYS_FRAMES for frames in frames_seen.values())
    return sum(stream.counts.values()), animals, np.array(errors)


def marine_snow(seed: int, seconds: int) -> Iterator[Pixels]:
    """Open water in which lit specks, some near and blurred, sink and drift past."""
    rng = np.random.default_rng(seed)
    water_bgr = np.linspace(1.15, 0.8, SIZE_WH[1])[:, None, None] * rng.uniform(
        (60, 60, 5), (150, 140, 50)
    )
    nearness = rng.random(250) ** 4
    starts = rng.random((len(nearness), 2)) * SIZE_WH
    speeds = (rng.normal(0, 25, 2) + rng.normal(0, 8, starts.shape)) * (0.4 + 3 * nearness[:, None])
    for time_s in np.arange(seconds * RATE_HZ) / RATE_HZ:
        layers = np.zeros((2, *SIZE_WH[::-1]), np.float32)
        for (x, y), near in zip((starts + speeds * time_s) % SIZE_WH, nearness, strict=True):
            centre, radius = (round(16 * x), round(16 * y)), round(16 * (0.6 + 7 * near))
            cv2.circle(layers[int(near > 0.3)], centre, radius, 110 - 50 * near, -1, shift=4)
        specks = cv2.GaussianBlur(layers[0], (0, 0), 0.7) + cv2.GaussianBlur(layers[1], (0, 0), 2)
        yield cv2.convertScaleAbs(water_bgr + (specks + rng.normal(0, 2, specks.shape))[..., None])


def false_tracks(pipeline: Pipeline, seed: int, seconds: int) -> int:
    stream = Stream()
    for index, image_bgr in enumerate(marine_snow(seed, seconds)):
        pipeline.process(image_bgr, index / RATE_HZ, stream=stream, want_image=False)
    return sum(stream.counts.values())


def flicker_ratio(pipeline: Pipeline, location: str) -> float:
    """Frame-to-frame change of mean colour, against that under the clip's mean correction."""
    source, stream = open_source(location), Stream()
    predictor, kernel = Predictor(open_model("enhancer", "default")), CorrectionKernel()
    live, corrections = [], []
    for frame in source.frames():
        image_bgr = frame.decode_bgr()
        result = pipeline.process(image_bgr, frame.time_s, stream=stream, want_detections=False)
        live.append(cv2.mean(result.enhanced_bgr))
        corrections.append(predictor.predict(image_bgr))
    fixed = np.mean(corrections, 0)
    held = [cv2.mean(kernel.apply(frame.decode_bgr(), fixed)) for frame in source.frames()]
    return float(np.abs(np.diff(live, axis=0)).mean() / np.abs(np.diff(held, axis=0)).mean())
