"""A site's water and camera together: what makes a labelled image look as if filmed there."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from uw_perception.adapt.site_water import SiteWater, fit_water, summarise
from uw_perception.common.arrays import Floats, Pixels
from uw_perception.training.waters import render, through_camera

MAX_IMAGES = 240
PATCH_PX, PATCHES = 32, 720
BLURS_PX, NOISES_LEVELS, JPEG_QUALITIES = (0, 0.6, 1, 1.6), (0, 0.5, 1, 2, 4), (None, 92, 75)


class Camera(NamedTuple):
    blur_px: float
    noise_levels: float
    jpeg_quality: int | None

    def film(self, image_bgr: Pixels, rng: np.random.Generator) -> Pixels:
        if self.blur_px:
            image_bgr = cv2.GaussianBlur(image_bgr, (0, 0), self.blur_px)
        return through_camera(image_bgr, self.noise_levels, self.jpeg_quality, rng)


@dataclass(frozen=True)
class Site:
    water: SiteWater
    camera: Camera

    def render(self, image_bgr: Pixels, rng: np.random.Generator) -> Pixels:
        # The fit cannot tell how the water bends the tones, so that varies.
        under_water_bgr = render(image_bgr, *self.water.draw(rng), rng.normal(0, 0.05))
        return self.camera.film(under_water_bgr, rng)


def learn_site(
    labelled_bgr: Sequence[Pixels], footage_bgr: Sequence[Pixels], rng: np.random.Generator
) -> Site:
    sample_bgr = [labelled_bgr[i] for i in rng.permutation(len(labelled_bgr))[:MAX_IMAGES]]
    water = fit_water(summarise(sample_bgr), summarise(footage_bgr))
    wanted = _grain(_patch_strip(footage_bgr, rng))
    strip_bgr = _patch_strip([render(each, *water.draw(rng)) for each in sample_bgr], rng)
    cameras = (Camera(*each) for each in product(BLURS_PX, NOISES_LEVELS, JPEG_QUALITIES))
    misfits = {c: np.square(_grain(c.film(strip_bgr, rng)) - wanted).sum() for c in cameras}
    return Site(water, min(misfits, key=misfits.__getitem__))


def _patch_strip(images_bgr: Sequence[Pixels], rng: np.random.Generator) -> Pixels:
    """Small squares from all over the images, one below another."""
    patches = []
    for index in np.linspace(0, len(images_bgr) - 1, PATCHES, dtype=int):
        centre_xy = rng.uniform(0.05, 0.95, 2) * images_bgr[index].shape[1::-1] // 1 + 0.5
        patches.append(
            cv2.getRectSubPix(images_bgr[index], (PATCH_PX, PATCH_PX), centre_xy.tolist())
        )
    return np.vstack(patches)


def _grain(strip_bgr: Pixels) -> Floats:
    """The log strength of fine and coarser detail, in luma and chroma, in flat and busy patches."""
    whole = cv2.cvtColor(strip_bgr.astype(np.float32), cv2.COLOR_BGR2YCrCb)
    softer = cv2.GaussianBlur(whole, (3, 3), 0)
    strengths = []
    for band in (whole - softer, softer - cv2.GaussianBlur(softer, (5, 5), 0)):
        # The seams between patches are left out.
        inner = np.square(band.reshape(PATCHES, PATCH_PX, -1)[:, 6:-6]).mean(1)
        strengths.append(np.sqrt(inner.reshape(PATCHES, PATCH_PX, 3).mean(1)))
    grain: Floats = np.log(np.quantile(np.hstack(strengths), (0.15, 0.5, 0.85), axis=0) + 0.1)
    return grain
