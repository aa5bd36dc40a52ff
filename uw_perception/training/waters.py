"""Water laid over a frame that already has a picture in it.

Transmission, veil and lighting vary slowly, so together they have the form of a correction, and
the enhancer's own kernel renders them.
"""

from functools import cache

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.enhance.correction import MAP_SIDE
from uw_perception.enhance.kernel import CorrectionKernel
from uw_perception.frames.encodings import encode
from uw_perception.water.formation import transmission_and_veil

ACROSS, DOWN = np.meshgrid(*[np.linspace(-1, 1, MAP_SIDE)] * 2)
NOISE_VALUES = 1 << 22
_kernel = CorrectionKernel(threads=1)


def render(image_bgr: Pixels, gain_maps: Floats, veil_maps: Floats, bend: float = 0.0) -> Pixels:
    """The maps are 3×16×16, in 0-1. A positive `bend` lifts the middle tones."""
    parts = (np.eye(3), np.tile([bend, 0, 0], 3), gain_maps, veil_maps)
    return _kernel.apply(image_bgr, np.concatenate(parts, axis=None, dtype=np.float32))


def smooth_field(rng: np.random.Generator) -> Floats:
    """16×16, with a deviation near 1."""
    coarse = rng.standard_normal(rng.integers(2, 7, 2))
    return cv2.resize(coarse, (MAP_SIDE, MAP_SIDE), interpolation=cv2.INTER_CUBIC)


@cache
def _white_noise() -> Floats:
    return np.random.default_rng(0).standard_normal(NOISE_VALUES, np.float32)


def through_camera(
    image_bgr: Pixels, noise_levels: float, jpeg_quality: int | None, rng: np.random.Generator
) -> Pixels:
    """Noise and compression, which an enhancer's gain then makes visible."""
    # Drawing this many values anew would cost more than the training step.
    start = rng.integers(NOISE_VALUES // 4)
    noise = _white_noise()[start : start + image_bgr.size].reshape(image_bgr.shape)
    image_bgr = cv2.addWeighted(image_bgr, 1, noise, noise_levels, 0, dtype=cv2.CV_8U)
    if jpeg_quality is None:
        return image_bgr
    return np.asarray(cv2.imdecode(encode(image_bgr, ".jpg", jpeg_quality), cv2.IMREAD_COLOR))


def submerge(image_bgr: Pixels, rng: np.random.Generator) -> Pixels:
    """Water of any colour, with uneven haze and, at times, little and uneven light."""
    unevenness = rng.uniform(0, 0.4) * smooth_field(rng) - rng.uniform(-0.1, 0.4) * DOWN
    thickness = rng.uniform(0.1, 1.2) * np.exp(unevenness)
    veil_bgr = rng.uniform(0.05, 0.8, (3, 1, 1))
    # No water is purple.
    veil_bgr[1] = max(veil_bgr[1], min(veil_bgr[0], veil_bgr[2]))
    # Water glows in the colours that it lets through.
    fading_bgr = np.exp(rng.normal(0, 0.15, (3, 1, 1)) - rng.uniform(0, 1.2) * (veil_bgr - 0.4))
    gain_maps, veil_maps = transmission_and_veil(thickness, np.exp(-fading_bgr), veil_bgr)
    light = np.exp(rng.normal(0, 0.08, (3, 1, 1)))
    if rng.random() < 0.35:
        off_axis = np.hypot(ACROSS - rng.normal(0, 0.3), DOWN - rng.normal(0, 0.3))
        light = light * rng.uniform(0.2, 0.9) / (1 + rng.uniform(0, 1) * off_axis**2)
    image_bgr = render(image_bgr, gain_maps * light, veil_maps * light, rng.normal(0, 0.2))
    if rng.random() < 0.3:
        image_bgr = cv2.GaussianBlur(image_bgr, (3, 3), rng.uniform(0.4, 1))
    quality = int(rng.integers(75, 98)) if rng.random() < 0.5 else None
    return through_camera(image_bgr, rng.exponential(0.9), quality, rng)
