"""Muon (K. Jordan et al., 2024): momentum whose singular values are all pushed towards one.

torch's own always computes in bf16, which on a CPU without it takes longer than the rest of a step.
"""

import math
from typing import Any

import torch
from torch import Tensor

from uw_perception.training.precision import fast_precision

MOMENTUM = 0.95
# Of the odd polynomial that each Newton-Schulz iteration applies to the singular values.
LINEAR, CUBIC, QUINTIC = 3.4445, -4.7750, 2.0315
ITERATIONS = 5
# AdamW's updates have about this root mean square, so one learning rate serves both.
UPDATE_RMS = 0.2


def orthogonalize(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    x: Tensor = matrix / matrix.norm().clamp(min=1e-7)
    with fast_precision(x.device):
        for _ in range(ITERATIONS):
            gram = x @ x.T
            x = x.addmm(gram.addmm(gram, gram, beta=CUBIC, alpha=QUINTIC), x, beta=LINEAR)
    return x


class Muon(torch.optim.Optimizer):
    """For 2-D weights. Each group sets its own `lr` and `weight_decay`."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None:
                    continue
                mean = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(weight))
                update = orthogonalize(
                    weight.grad.lerp(mean.lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                )
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update, alpha=group["lr"] * UPDATE_RMS * math.sqrt(max(weight.shape)))
