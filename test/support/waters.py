"""Test waters. No training code may use this renderer.

It works in linear light, with one range for the direct signal and the veil but separate
coefficients (D. Akkaynak and T. Treibitz, CVPR 2018), then adds a camera: shot noise and
gamma. Training's waters are affine maps of 8-bit levels.
"""

from typing import NamedTuple

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels

GAMMA = 2.2


class Water(NamedTuple):
    direct_per_m_bgr: tuple[float, float, float]
    veil_per_m_bgr: tuple[float, float, float]
    veil_bgr: tuple[float, float, float]  # linear
    plume_m: float  # how much more water a cloud of silt counts as
    lamp_share: float  # of the light, from a lamp whose beam fades outwards
    exposure: float
    electrons: float  # at white


WATERS = {
    "brown": Water((1.1, 0.65, 0.3), (0.5, 0.5, 0.5), (0.04, 0.17, 0.30), 0.3, 0.0, 1.0, 20_000),
    "plumes": Water((0.35, 0.45, 0.8), (0.5, 0.45, 0.4), (0.50, 0.38, 0.16), 1.5, 0.0, 1.0, 20_000),
    "dim": Water((0.2, 0.4, 0.9), (0.3, 0.3, 0.3), (0.30, 0.12, 0.02), 0.3, 0.7, 0.15, 20_000),
}


def _plumes(across: Floats, down: Floats, rng: np.random.Generator) -> Floats:
    x, y, radius = rng.uniform((-1, -1, 0.25), (1, 1, 0.6), (3, 3)).T[..., None, None]
    clouds: Floats = np.exp(-((across - x) ** 2 + (down - y) ** 2) / radius**2).max(0)
    return clouds


def degrade(image_bgr: Pixels, water: Water, rng: np.random.Generator) -> Pixels:
    height, width = image_bgr.shape[:2]
    across, down = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
    # A camera that looks down and ahead has the top of its frame farthest away.
    range_m = rng.uniform(1.2, 1.7) / (1 + 0.25 * down) + water.plume_m * _plumes(across, down, rng)
    range_m = range_m[..., None].astype(np.float32)
    scene = (image_bgr / np.float32(255)) ** GAMMA
    scattered = 1 - np.exp(-0.15 * range_m)
    scene += scattered * (cv2.GaussianBlur(scene, (0, 0), width / 400) - scene)
    light = scene * np.exp(-range_m * np.float32(water.direct_per_m_bgr))
    light += np.float32(water.veil_bgr) * (1 - np.exp(-range_m * np.float32(water.veil_per_m_bgr)))
    beam = np.exp(-1.2 * (across**2 + down**2))[..., None].astype(np.float32)
    light *= water.exposure * (1 - water.lamp_share * (1 - beam))
    light += np.sqrt(light / water.electrons) * rng.standard_normal(light.shape, np.float32)
    degraded_bgr: Pixels = np.rint(255 * light.clip(0, 1) ** (1 / GAMMA)).astype(np.uint8)
    return degraded_bgr
