"""A square of procedural seabed that repeats in both directions."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.water.animals import SPECIES, STONE, Painter, paint_sprite, texture

SIDE_PX = 1536
PX_PER_M = 400
SAND_BGR = (0.52, 0.64, 0.72)
# Animals stand one to a cell, so that none hides another.
CELLS = 8
OCCUPIED_SHARE = 0.55
STONE_COUNT = 60


@dataclass(frozen=True)
class Animal:
    label: str
    outline_px: Floats  # N×2, on the seabed's picture


@dataclass(frozen=True)
class Seabed:
    image_bgr: Pixels
    animals: list[Animal]


def make_seabed(seed: int) -> Seabed:
    rng = np.random.default_rng(seed)
    octaves = {6: 0.06, 24: 0.05, 96: 0.04, 384: 0.05, 768: 0.05}
    relief: Any = 1 + sum(
        weight * texture(rng, SIDE_PX, cells) for cells, weight in octaves.items()
    )
    image = cv2.merge([relief * np.float32(level) for level in SAND_BGR])
    for _ in range(STONE_COUNT):
        _place(image, STONE, rng.uniform(0.15, 1.3) ** 2, rng.uniform(0, SIDE_PX, 2), rng)

    animals = []
    for cell in np.ndindex(CELLS, CELLS):
        if rng.random() < OCCUPIED_SHARE:
            label = list(SPECIES)[rng.integers(len(SPECIES))]
            centre_px = (np.array(cell) + rng.uniform(0.3, 0.7, 2)) * SIDE_PX / CELLS
            outline_px = _place(image, SPECIES[label], rng.uniform(0.8, 1.15), centre_px, rng)
            animals.append(Animal(label, outline_px))
    return Seabed(cv2.convertScaleAbs(image.clip(0), alpha=255), animals)


def _place(
    image: Floats,
    kind: tuple[Painter, float],
    size: float,
    centre_px: Floats,
    rng: np.random.Generator,
) -> Floats:
    """Paint one thing and its shadow, and return its outline."""
    painter, width_m = kind
    side = max(round(width_m * size * PX_PER_M), 8)
    colour, opacity = paint_sprite(painter, side, rng)
    margin = side // 4
    left, top = np.rint(centre_px - side / 2).astype(int)
    span = np.arange(-margin, side + margin)
    area = np.ix_((top + span) % SIDE_PX, (left + span) % SIDE_PX)
    cover = np.pad(opacity, margin)
    shadow = np.roll(cv2.GaussianBlur(cover, (0, 0), side / 20), side // 14, 0)
    ground = image[area] * ((1 - 0.5 * shadow) * (1 - cover))[..., None]
    image[area] = ground + np.pad(colour, [(margin, margin)] * 2 + [(0, 0)]) * cover[..., None]
    hull = cv2.convexHull(np.argwhere(opacity.T > 0.5).astype(np.int32))
    outline_px: Floats = hull.reshape(-1, 2) + np.array([left, top], float)
    return outline_px
