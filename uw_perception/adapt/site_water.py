"""A site's water, learnt from unlabelled frames as what turns the labelled images into them.

Each frame is reduced to the mean and the contrast of a grid of cells. Water changes those in a
known way, so its coefficients are fitted until the two sets of cells are distributed alike.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.enhance.correction import MAP_SIDE
from uw_perception.training.gan.synthesis import PACE, Physics
from uw_perception.training.picture_losses import sliced_distance

CELLS, SAMPLES_PER_CELL = 8, 8
KNOTS = 5
STEPS, FRAMES_PER_STEP, LEARNING_RATE = 400, 24, 0.008
# Below about a level, contrast is the camera's and not the scene's.
CONTRAST_FLOOR = 0.003
NOISE_SHAPE = (KNOTS**2 + 2,)


def summarise(images_bgr: Sequence[Pixels]) -> Tensor:
    """N×6×8×8: each cell's mean and the deviation of its detail, in 0-1."""
    size_wh = (CELLS * SAMPLES_PER_CELL,) * 2
    small = (cv2.resize(image, (4 * size_wh[0],) * 2).astype(np.float32) for image in images_bgr)
    samples = np.stack([cv2.resize(each, size_wh, interpolation=cv2.INTER_AREA) for each in small])
    x = torch.from_numpy(samples).permute(0, 3, 1, 2) / 255
    detail = x - functional.avg_pool2d(functional.pad(x, [2] * 4, "replicate"), 5, 1)
    means, variances = (functional.avg_pool2d(v, SAMPLES_PER_CELL) for v in (x, detail.square()))
    return torch.cat([means, variances.sqrt()], 1)


def _features(cells: Tensor) -> Tensor:
    """A row for each cell. The weights bring the parts to about the same spread."""
    means, contrast = cells[:, :3], (cells[:, 3:] + CONTRAST_FLOOR).log()
    # A level matters more in a dark frame.
    means = (means.clamp(min=0) + 0.02).sqrt()
    overall = contrast.mean(1, keepdim=True)
    places = torch.stack(torch.meshgrid([torch.linspace(-1, 1, CELLS)] * 2, indexing="ij"))
    parts = [
        8 * means,
        16 * (means - means.mean((2, 3), keepdim=True)),
        1.5 * overall,
        2 * (contrast - overall),
        places.expand(len(cells), -1, -1, -1),
    ]
    return torch.cat(parts, 1).movedim(1, -1).flatten(0, 2)


class SiteWater(nn.Module):
    """The hybrid model's physics, with a range and a light that vary over and between frames."""

    def __init__(self) -> None:
        super().__init__()
        self.physics = Physics()
        self.log_range, self.log_light = (
            nn.Parameter(torch.zeros(1, 1, KNOTS, KNOTS)) for _ in range(2)
        )
        # Of range across a frame, of range between frames, and of light between frames.
        self.log_spreads = nn.Parameter(torch.zeros(3))
        # Lets a channel gain, as it must if the site's water is the clearer.
        self.log_gains = nn.Parameter(torch.zeros(3, 1, 1))

    def forward(self, noise: Tensor, side: int) -> tuple[Tensor, Tensor]:
        """Gain and veil maps, B×3×side×side, for B draws of standard normal `noise`."""
        spreads = 0.15 * (PACE * self.log_spreads).exp()
        clouds = noise[:, 2:].view(-1, 1, KNOTS, KNOTS)
        thickness, exposure = noise[:, :2, None, None].split(1, 1)
        log_range = PACE * self.log_range / 2 + spreads[0] * clouds + spreads[1] * thickness
        log_light = PACE * self.log_light / 2 + spreads[2] / 3 * exposure
        range_m, light = (
            functional.interpolate(knots, (side, side), mode="bicubic").exp()
            for knots in (log_range, log_light)
        )
        transmission, veil = self.physics(range_m)
        return transmission * light * (PACE * self.log_gains).exp(), veil * light

    def roughness(self) -> Tensor:
        """Keeps the maps from taking up what the two sites' scenery happens to differ in."""
        maps = PACE * torch.cat([self.log_range, self.log_light])
        return maps.diff(2, 2).square().mean() + maps.diff(2, 3).square().mean()

    @torch.no_grad()
    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        noise = torch.from_numpy(rng.standard_normal((1, *NOISE_SHAPE), np.float32))
        gain_maps, veil_maps = self(noise, MAP_SIDE)
        return gain_maps[0].numpy(), veil_maps[0].numpy()


def fit_water(labelled_cells: Tensor, site_cells: Tensor) -> SiteWater:
    water = SiteWater()
    optimiser = torch.optim.Adam(water.parameters(), LEARNING_RATE, (0.9, 0.95))
    fading = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.02, STEPS)
    for _ in range(STEPS):
        ours, theirs = (
            cells[torch.randint(len(cells), (FRAMES_PER_STEP,))]
            for cells in (labelled_cells, site_cells)
        )
        gain, veil = water(torch.randn(FRAMES_PER_STEP, *NOISE_SHAPE), CELLS)
        rendered = torch.cat([ours[:, :3] * gain + veil, ours[:, 3:] * gain], 1)
        loss = (
            sliced_distance(_features(rendered), _features(theirs), 24) + 0.02 * water.roughness()
        )
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        fading.step()
    return water
