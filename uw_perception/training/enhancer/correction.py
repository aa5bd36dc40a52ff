"""What applying a correction means. The CPU's kernel and the GPU's graph are tested on it."""

from torch import Tensor
from torch.nn import functional

from uw_perception.enhance.correction import split_corrections


def apply_correction(images_bgr_unit: Tensor, corrections: Tensor) -> Tensor:
    """B×3×H×W in 0-1, corrected; `enhance.correction` gives the formula."""
    matrices, curves, maps = split_corrections(corrections)
    maps = functional.interpolate(maps, images_bgr_unit.shape[2:], mode="bilinear")
    # A GPU may round a matmul to TF32.
    blue, green, red = (
        matrices[:, :, c, None, None] * images_bgr_unit[:, c : c + 1] for c in range(3)
    )
    y = (blue + green + red) * maps[:, :3] + maps[:, 3:]
    return apply_tone_curve(y, *(curves[:, :, power, None, None] for power in range(3)))


def apply_tone_curve(y: Tensor, c0: Tensor, c1: Tensor, c2: Tensor) -> Tensor:
    y = y.clamp(0, 1)
    return (y + y * (1 - y) * (c0 + y * (c1 + y * c2))).clamp(0, 1)
