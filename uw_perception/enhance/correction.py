"""The layout of a correction: what the enhancer predicts for a frame.

With x a BGR pixel in 0-1, the corrected pixel is

    y = clip(gain * (matrix @ x) + offset, 0, 1)
    y + y (1 - y) (c0 + c1 y + c2 y²)

Gain and offset undo transmission and veil, and are interpolated from coarse maps. The last line is
a tone curve that leaves black and white in place. `training.enhancer.correction` is the definition.
"""

from typing import TYPE_CHECKING, TypeVar

import numpy as np

from uw_perception.common.arrays import Floats

if TYPE_CHECKING:
    from torch import Tensor

MAP_SIDE = 16
CORRECTION_LENGTH = 18 + 6 * MAP_SIDE**2
# Leaves a frame as it is: the unit matrix, no curves, gains of 1 and no offsets.
IDENTITY = np.concatenate(
    [np.eye(3).ravel(), np.zeros(9), np.repeat([1, 0], 3 * MAP_SIDE**2)], dtype=np.float32
)

Array = TypeVar("Array", Floats, "Tensor")


def split_corrections(corrections: Array) -> tuple[Array, Array, Array]:
    """Matrices (B×3×3), curves (B×channel×power) and maps (B×6×16×16: gains, then offsets)."""
    return (
        corrections[:, :9].reshape(-1, 3, 3),
        corrections[:, 9:18].reshape(-1, 3, 3),
        corrections[:, 18:].reshape(-1, 6, MAP_SIDE, MAP_SIDE),
    )


def weaken(correction: Floats, strength: float) -> Floats:
    return correction if strength == 1 else IDENTITY + strength * (correction - IDENTITY)
