"""Muon for the hidden weight matrices and AdamW for the rest, with state that needs no pickle."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from uw_perception.training.muon import Muon

WEIGHT_DECAY = 0.05
MAX_GRADIENT_NORM = 10.0
# Orthogonalising suits full matrices; depthwise filters, stems and heads are too thin for it.
MIN_MATRIX_SIDE = 32


def _as_matrix(weight: Tensor) -> Tensor:
    """A 2-D view of a linear or channels-last convolution weight."""
    return weight.detach().movedim(1, -1).view(len(weight), -1)


class Optimiser:
    def __init__(
        self,
        net: nn.Module,
        adam_betas: tuple[float, float] | None,
        rate_shares: Mapping[str, float],
    ) -> None:
        """With `adam_betas` it is plain Adam, as HybridDetectionGAN uses."""
        self._parameters = list(net.parameters())
        self._matrices: dict[Tensor, Tensor] = {}
        groups = defaultdict(list)
        for name, p in net.named_parameters():
            if not adam_betas and p.ndim > 1 and min(len(p), p[0].numel()) >= MIN_MATRIX_SIDE:
                self._matrices[p] = _as_matrix(p)
            decay = WEIGHT_DECAY if p.ndim > 1 and not adam_betas else 0.0
            share = rate_shares.get(name.partition(".")[0], 1.0)
            groups[p in self._matrices, decay, share].append(self._matrices.get(p, p))
        for_adam, for_muon = (
            [
                {"params": members, "weight_decay": decay, "rate_share": share}
                for (is_matrix, decay, share), members in groups.items()
                if is_matrix == wanted
            ]
            for wanted in (False, True)
        )
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(for_adam, betas=adam_betas or (0.9, 0.99), fused=True)
        ]
        if for_muon:
            self._parts.append(Muon(for_muon, {}))

    def step(self, learning_rate: float) -> bool:
        """False, with no weight changed, if a gradient is not finite."""
        if not nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM).isfinite():
            return False
        for weight, matrix in self._matrices.items():
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        for part in self._parts:
            for group in part.param_groups:
                group["lr"] = learning_rate * group["rate_share"]
            part.step()
        for parameter in self._parameters:
            parameter.grad = None
        return True

    def state_dict(self) -> dict[str, Tensor]:
        return {
            f"{i}.{index}.{name}": value
            for i, part in enumerate(self._parts)
            for index, state in part.state_dict()["state"].items()
            for name, value in state.items()
        }

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        states = [part.state_dict() for part in self._parts]
        for key, value in tensors.items():
            i, index, name = key.split(".")
            states[int(i)]["state"].setdefault(int(index), {})[name] = value
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)
            # The fused step walks memory in order, so state must be laid out like its parameter.
            for parameter, values in part.state.items():
                for name, value in values.items():
                    if value.ndim == 4:
                        values[name] = torch.empty_like(parameter).copy_(value)
