"""Random changes of water, light and camera, for uint8 BGR images."""

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels

LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]


def _through_curves(image_bgr: Pixels, curves: Floats) -> Pixels:
    return cv2.LUT(image_bgr, np.rint(curves.clip(0, 1) * 255).astype(np.uint8)[None])


def change_water(image_bgr: Pixels, rng: np.random.Generator, strength: float = 1.0) -> Pixels:
    """Another colour cast, haze and exposure."""
    veil_bgr = np.array(cv2.mean(image_bgr[::8, ::8])[:3]) / 255 * rng.uniform(0.7, 1.3, 3)
    transmission = 1 - strength * rng.uniform(-0.2, 0.4)
    gains = np.exp(strength * (rng.normal(0, 0.15, 3) + rng.uniform(-0.45, 0.2)))
    gamma = np.exp(strength * rng.normal(0, 0.12))
    curves = (LEVELS**gamma * transmission + veil_bgr * (1 - transmission)) * gains
    return _through_curves(image_bgr, curves)


def stretch_channels(image_bgr: Pixels, rng: np.random.Generator) -> Pixels:
    """A crude enhancement, so that the detector can judge an enhancer that it has never met."""
    mean, deviation = (v.ravel() / 255 for v in cv2.meanStdDev(image_bgr[::8, ::8]))
    gain = np.minimum(rng.uniform(0.12, 0.24) / (deviation + 1e-3), 4)
    stretched = (LEVELS - mean) * gain + rng.uniform(0.38, 0.55)
    return _through_curves(image_bgr, LEVELS + rng.uniform(0.5, 1) * (stretched - LEVELS))


def add_noise(image_bgr: Pixels, rng: np.random.Generator, max_levels: int = 8) -> Pixels:
    reach = int(rng.integers(1, max_levels + 1))
    noise = rng.integers(-reach, reach + 1, image_bgr.shape, np.int16)
    return cv2.add(image_bgr, noise, dtype=cv2.CV_8U)


def open_water(size_wh: tuple[int, ...], rng: np.random.Generator) -> Pixels:
    """A frame with nothing in it: any stretch would show only noise and false colour."""
    colour_bgr = rng.random(3) * (1, 1, 0.5 * rng.random())
    if rng.random() < 0.3:
        colour_bgr = rng.choice([0, 1, rng.random()]) + rng.normal(0, 0.02, 3)
    light = 1 + rng.random() * rng.normal(0, 0.25, (rng.integers(1, 4), rng.integers(1, 4), 1))
    coarse = np.rint((colour_bgr * light).clip(0, 1) * 255).astype(np.uint8)
    water_bgr = cv2.resize(coarse, size_wh, interpolation=cv2.INTER_CUBIC)
    return add_noise(water_bgr, rng, 12) if rng.random() < 0.7 else water_bgr


def add_marine_snow(image_bgr: Pixels, rng: np.random.Generator) -> Pixels:
    """Lit particles before the lens, which an untaught detector takes for scallops."""
    height, width = image_bgr.shape[:2]
    for typical_px, most in ((1.0, 200), (rng.uniform(2, 9), 40)):
        glow, streak = np.zeros((height, width), np.uint8), 1 + rng.exponential(0.3)
        for x, y, size, level, turn in rng.random((rng.integers(most), 5)).tolist():
            across_px = 2 * typical_px * (0.4 + 1.2 * size)
            shape = ((x * width, y * height), (across_px * streak, across_px), 180 * turn)
            cv2.ellipse(glow, shape, (25 + 130 * level,), -1)
        glow_bgr = cv2.cvtColor(
            cv2.blur(glow, (int(1 + rng.random() * (2 + typical_px)),) * 2), cv2.COLOR_GRAY2BGR
        )
        image_bgr = cv2.add(image_bgr, cv2.transform(glow_bgr, np.diag(rng.uniform(0.6, 1.1, 3))))
    return image_bgr
