"""Procedural seabed animals, seen from above."""

from collections.abc import Callable

import cv2
import numpy as np

from uw_perception.common.arrays import Floats

# Given polar coordinates (radius 1 at the sprite's edge), a shape's depth inside its outline
# (0 or less outside it), its colour and its surface pattern.
Shape = tuple[Floats, tuple[float, float, float], Floats]


def texture(rng: np.random.Generator, side: int, cells: int) -> Floats:
    """Smooth noise of about unit deviation, which tiles when `cells` divides `side`."""
    coarse = np.pad(rng.standard_normal((cells, cells), np.float32), 2, "wrap")
    margin = round(2 * side / cells)
    smooth = cv2.resize(coarse, (side + 2 * margin,) * 2, interpolation=cv2.INTER_CUBIC)
    return smooth[margin : margin + side, margin : margin + side]


def _holothurian(radius: Floats, angle: Floats, rng: np.random.Generator) -> Shape:
    along, across = radius * np.cos(angle), radius * np.sin(angle)
    across = across - rng.uniform(-0.35, 0.35) * (along**2 - 0.3)
    warts = texture(rng, len(radius), 22)
    depth = 1 - np.abs(along / 0.92) ** 3 - (across / 0.27) ** 2 + 0.25 * warts.clip(0)
    return depth, (0.16, 0.25, 0.34), 1 + 0.8 * (warts - 0.6).clip(0) + 0.15 * warts


def _echinus(radius: Floats, angle: Floats, rng: np.random.Generator) -> Shape:
    spines = np.interp(angle, np.linspace(-np.pi, np.pi, 140), rng.random(140))
    return 0.6 + 0.38 * spines**2 - radius, (0.07, 0.04, 0.06), 0.6 + spines * radius * 2


def _scallop(radius: Floats, angle: Floats, rng: np.random.Generator) -> Shape:
    along, across = radius * np.cos(angle) + 0.85, radius * np.sin(angle)
    from_hinge = np.arctan2(across, along)
    ribs = np.cos(from_hinge * rng.uniform(20, 26))
    fan = np.minimum(0.9 + 0.025 * ribs - radius, 1.0 - np.abs(from_hinge))
    ears = np.minimum(0.38 - np.abs(across), 0.16 - np.abs(along - 0.2))
    rings = np.cos(np.hypot(along, across) * 14)
    return np.maximum(fan, ears), (0.62, 0.72, 0.88), 1 + 0.14 * ribs + 0.07 * rings


def _starfish(radius: Floats, angle: Floats, rng: np.random.Generator) -> Shape:
    arms = 1 - np.abs(np.sin(2.5 * (angle + rng.uniform(-0.2, 0.2) * radius)))
    colour = ((0.12, 0.33, 0.9), (0.62, 0.3, 0.25))[rng.integers(2)]
    return 0.38 + 0.6 * arms**1.5 - radius, colour, 1 + 0.2 * texture(rng, len(radius), 20)


def _stone(radius: Floats, angle: Floats, rng: np.random.Generator) -> Shape:
    outline = 0.75 + sum(
        rng.uniform(0, 0.2) / n * np.cos(n * angle + rng.uniform(0, 7)) for n in range(2, 7)
    )
    grey = rng.uniform(0.35, 0.6)
    mottle = 0.1 * texture(rng, len(radius), 6) + 0.08 * texture(rng, len(radius), 24)
    return outline - radius, (grey * 0.9, grey, grey * 1.05), 1 + mottle


Painter = Callable[[Floats, Floats, np.random.Generator], Shape]
# Each one's painter and its width in metres.
SPECIES: dict[str, tuple[Painter, float]] = {
    "holothurian": (_holothurian, 0.26),
    "echinus": (_echinus, 0.15),
    "scallop": (_scallop, 0.12),
    "starfish": (_starfish, 0.18),
}
STONE: tuple[Painter, float] = (_stone, 0.2)


def paint_sprite(painter: Painter, side: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Colour (side×side×3, BGR in 0-1) and opacity (side×side), at a random heading."""
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j].astype(np.float32)
    turned = (x + 1j * y) * np.exp(1j * rng.uniform(0, 2 * np.pi))
    depth, colour_bgr, pattern = painter(np.abs(turned), np.angle(turned), rng)
    height = cv2.GaussianBlur(
        np.sqrt(depth.clip(0) / depth.max()).astype(np.float32), (0, 0), side / 40
    )
    shading = 0.65 + 0.4 * height + 0.06 * side * np.gradient(height, axis=0)
    colour = (pattern * shading)[..., None] * colour_bgr * rng.uniform(0.85, 1.15, 3)
    return colour, (depth * side / 2).clip(0, 1).astype(np.float32)
