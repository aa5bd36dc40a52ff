"""Labelled scenes from the simulated camera, and drawn structures that are no animals."""

from collections.abc import Sequence

import cv2
import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.detect.letterbox import Letterbox
from uw_perception.errors import InputError
from uw_perception.training.augment import add_noise
from uw_perception.training.detector.scenes import Scene
from uw_perception.training.image_store import keep_image
from uw_perception.training.waters import smooth_field
from uw_perception.water.animals import SPECIES
from uw_perception.water.camera import SimulatedCamera
from uw_perception.water.formation import JERLOV_TYPES

FRAMES_PER_SEABED = 4
FRAME_INTERVAL_S = 5.0
FRAME_WH = (1280, 720)
ANIMALS = (*SPECIES, "fish", "diver")


def simulate_scenes(count: int, classes: Sequence[str], input_wh: Sequence[int]) -> list[Scene]:
    known = [name.casefold() for name in classes]
    if not set(SPECIES) <= set(known):
        raise InputError(f"Simulated frames need a detector with the classes {', '.join(SPECIES)}.")
    letterbox = Letterbox.fit(FRAME_WH, input_wh)
    scale = np.tile(np.divide(letterbox.scaled_wh, FRAME_WH), 2)
    waters = list(JERLOV_TYPES)
    scenes = []
    for index in range(count):
        seabed, shot = divmod(index, FRAMES_PER_SEABED)
        if shot == 0:
            # Seed 0 is the demo's seabed, which training never sees.
            camera = SimulatedCamera(FRAME_WH, waters[seabed % len(waters)], seed=seabed + 1)
        view = camera.view(shot * FRAME_INTERVAL_S)
        class_ids = np.array([known.index(label) for label in view.labels], np.int64)
        image_bgr = letterbox.scale(view.image_bgr)
        scenes.append(
            Scene(image_bgr, view.boxes_xyxy * scale, class_ids, np.zeros(len(known), bool))
        )
    return scenes


def simulate_structures(count: int, classes: Sequence[str], input_wh: Sequence[int]) -> list[Scene]:
    """Floats, pipes, plates and markings: common in harbours and pools, and rare in the datasets.

    They may well be what a user's own classes look like, so only animals count as absent.
    """
    rng = np.random.default_rng(0)
    unlabelled = np.array([name.casefold() not in ANIMALS for name in classes])
    return [
        Scene(
            keep_image(_structures(input_wh, rng)),
            np.zeros((0, 4)),
            np.zeros(0, np.int64),
            unlabelled,
        )
        for _ in range(count)
    ]


def _structures(size_wh: Sequence[int], rng: np.random.Generator) -> Pixels:
    width, height = size_wh
    water_bgr = rng.uniform((60, 70, 0), (250, 240, 140))
    # Stretched sideways, noise looks like the ripples of the surface.
    ripples = cv2.resize(
        rng.standard_normal((rng.integers(4, 90), rng.integers(3, 30))),
        (width, height),
        interpolation=cv2.INTER_CUBIC,
    )
    light = (
        1 + 0.12 * cv2.resize(smooth_field(rng), (width, height)) + rng.exponential(0.03) * ripples
    )
    image_bgr = (light[..., None] * water_bgr).astype(np.float32)
    for _ in range(rng.integers(4, 16)):
        shape = np.zeros((height, width), np.uint8)
        centre, size_px = rng.random(2) * (width, height), np.exp(rng.uniform(2, 4.6))
        degrees = rng.choice([0, 90, rng.uniform(0, 180)]) + rng.normal(0, 6)
        kind = rng.choice(["float", "pipe", "plate", "cross", "dashes"])
        bars = {
            "float": [(np.add(centre, (0, size_px * 2)), (1.5, size_px * 4 * rng.integers(2)), 0)],
            "pipe": [
                (centre, (size_px * rng.uniform(2, 8), size_px * rng.uniform(0.1, 0.5)), degrees)
            ],
            "plate": [(centre, (size_px, size_px * rng.uniform(0.3, 1)), degrees)],
            "cross": [(centre, (size_px, size_px / 4), degrees + turn) for turn in (0, 90)],
            "dashes": [
                (
                    centre + i * size_px * np.array([1.5, degrees / 180]),
                    (size_px, size_px / 4),
                    degrees / 5,
                )
                for i in range(6)
            ],
        }[kind]
        for middle, sides, angle in bars:
            corners = cv2.boxPoints((tuple(middle), sides, float(angle)))
            cv2.fillConvexPoly(shape, corners.astype(np.int32), (255,), cv2.LINE_AA)
        if kind == "float":
            cv2.ellipse(
                shape,
                (tuple(centre), (size_px, size_px * rng.uniform(0.85, 1.2)), 0),
                (255,),
                -1,
                cv2.LINE_AA,
            )
        x, y, across, down = cv2.boundingRect(shape)
        if not across:
            continue
        region = np.s_[y : y + down, x : x + across]
        lit_from_above = 1 + rng.uniform(0, 0.6) * np.linspace(1, -1, down)[:, None, None]
        colour_bgr = rng.uniform(0, 255, 3) * rng.choice([0.15, 1, 1]) * lit_from_above
        cover = shape[region][..., None] / 255 * rng.uniform(0.25, 1)
        image_bgr[region] += cover * (colour_bgr - image_bgr[region])
    blurred_bgr = cv2.GaussianBlur(image_bgr, (0, 0), rng.uniform(0.5, 2.5))
    return add_noise(blurred_bgr.clip(0, 255).astype(np.uint8), rng, 3)
