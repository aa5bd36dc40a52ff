"""The physical branch learns back the coefficients that NumPy rendered pictures with.

It is fitted alone: inside the hybrid model, the fusion can rescale the coefficients.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch.nn import functional

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.training.gan.synthesis import Physics
from uw_perception.training.picture_losses import sliced_distance

# Absorption and backscatter per metre, and background light; blue, green, red.
KNOWN = np.array([[0.12, 0.2, 0.55], [0.35, 0.28, 0.2], [0.6, 0.45, 0.15]])
STEPS, PIXELS_PER_STEP, LEARNING_RATE = 1000, 4096, 0.01


def errors_percent(views: Iterable[tuple[Pixels, Floats]], paired: bool) -> Floats:
    """The worst channel's error for each kind of coefficient."""
    pixels = np.vstack([np.dstack([bgr / 255, m])[::8, ::8].reshape(-1, 4) for bgr, m in views])
    air, range_m = np.hsplit(pixels, [3])
    water = air * np.exp(-KNOWN[0] * range_m) + KNOWN[2] * (1 - np.exp(-KNOWN[1] * range_m))
    air, range_m, water = (
        torch.tensor(x).float() for x in (air, range_m, np.rint(water * 255) / 255)
    )

    torch.manual_seed(0)
    physics = Physics()
    optimiser = torch.optim.Adam(physics.parameters(), LEARNING_RATE, (0.95, 0.99))
    fading = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.02, STEPS)
    for _ in range(STEPS):
        ours, others = torch.randint(len(air), (2, PIXELS_PER_STEP))
        transmission, veil = (part[..., 0].T for part in physics(range_m[ours]))
        rendered = air[ours] * transmission + veil
        optimiser.zero_grad()
        if paired:
            functional.l1_loss(rendered, water[ours]).backward()
        else:
            sliced_distance(rendered, water[others], 6).backward()
        optimiser.step()
        fading.step()
    found = torch.stack([physics.absorption_per_m, physics.backscatter_per_m, physics.background])
    return 100 * np.abs(found.detach().view(3, 3).numpy() / KNOWN - 1).max(1)
