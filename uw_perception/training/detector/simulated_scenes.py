"""Labelled scenes from the simulated camera."""

from collections.abc import Sequence

import numpy as np

from uw_perception.detect.letterbox import Letterbox
from uw_perception.errors import InputError
from uw_perception.training.detector.crops import Scene
from uw_perception.water.animals import SPECIES
from uw_perception.water.camera import SimulatedCamera
from uw_perception.water.formation import JERLOV_TYPES

FRAMES_PER_SEABED = 4
FRAME_INTERVAL_S = 5.0
FRAME_WH = (1280, 720)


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
