"""The uneven light of a vehicle's own lamps: laid over a picture, and taken out of one."""

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.training.waters import ACROSS, DOWN, render

# Some of the beam stays, as a picture with none looks flat and its corners noisy.
FLATTENED_SHARE = 0.75
MAX_GAIN = 2.6
# A lamp is red near its axis and blue far from it. This much of that difference is taken out.
UNTINTED_SHARE = 0.7
BLUR_CELLS = 1.3
# Below this level a corner holds noise, which no gain should bring up.
DARK_UNIT = 0.03
TARGET_LEVEL, MAX_LIFT = 115, 1.4


def add_lamp(image_bgr: Pixels, rng: np.random.Generator) -> Pixels:
    """One or two beams with a hot spot, in water that takes red out of their edges."""
    beam = np.zeros_like(ACROSS)
    for _ in range(rng.integers(1, 3)):
        x, y = rng.normal((0, 0.25), 0.35)
        width, height = rng.uniform(0.5, 1.3, 2)
        beam += np.exp(-(((ACROSS - x) / width) ** 2) - ((DOWN - y) / height) ** 2)
    ambient = rng.uniform(0.12, 0.55)
    light = ambient + (1 - ambient) * beam / beam.max()
    fading_bgr = 1 + rng.uniform(0, 0.35) * np.array([-0.5, -0.3, 1])[:, None, None]
    gain_maps = rng.uniform(0.75, 1.3) * light**fading_bgr
    return render(image_bgr, gain_maps, np.zeros_like(gain_maps))


def flatten_light(image_bgr: Pixels) -> Pixels:
    """Divides by the smoothed picture, which suits a level seabed and would ruin most scenes."""
    cells = cv2.resize(image_bgr, ACROSS.shape, interpolation=cv2.INTER_AREA) / 255
    light: Floats = cv2.GaussianBlur(cells, (0, 0), BLUR_CELLS).transpose(2, 0, 1) + DARK_UNIT
    by_channel = light.mean((1, 2), keepdims=True) / light
    in_grey = light.mean() / light.mean(0)
    gain_maps = in_grey**FLATTENED_SHARE * (by_channel / in_grey) ** UNTINTED_SHARE
    return render(image_bgr, np.minimum(gain_maps, MAX_GAIN), np.zeros_like(gain_maps))


def to_neutral_grey(image_bgr: Pixels) -> Pixels:
    """Grey world balancing, which also lifts a dim picture. The deep seabed is mostly mud."""
    medians = np.median(image_bgr[::4, ::4], (0, 1)) + 255 * DARK_UNIT
    level = np.clip(TARGET_LEVEL, medians.mean(), MAX_LIFT * medians.mean())
    return cv2.transform(image_bgr, np.diag(np.minimum(level / medians, MAX_GAIN)))
