"""The processes that `torchrun` starts for one run; without it, this process alone."""

import atexit
import os
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, distributed

from uw_perception.errors import InputError


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("CUDA was asked for, but torch finds no GPU; use --device cpu.")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))


def rank() -> int:
    """Rank 0 alone reads the checkpoint and writes files, so machines need share no disk."""
    return int(os.environ.get("RANK", 0)) if distributed.is_torchelastic_launched() else 0


def size() -> int:
    return int(os.environ["WORLD_SIZE"]) if distributed.is_torchelastic_launched() else 1


class ProcessGroup:
    def __init__(self, device: torch.device) -> None:
        self._device, self.size = device, size()
        if self.size > 1 and not distributed.is_initialized():
            if device.type == "cuda":
                torch.cuda.set_device(device)
            distributed.init_process_group(distributed.get_default_backend_for_device(device))
            atexit.register(distributed.destroy_process_group)

    def leaders_bytes(self, content: bytes) -> bytes:
        if self.size == 1 or not (length := int(self.largest([len(content)])[0])):
            return content
        shared = torch.frombuffer(bytearray(content.ljust(length)), dtype=torch.uint8)
        shared = shared.to(self._device)
        distributed.broadcast(shared, 0)
        return shared.cpu().numpy().tobytes()

    def largest(self, values: Sequence[float]) -> list[float]:
        if self.size == 1:
            return list(values)
        shared = torch.tensor(values, dtype=torch.float64, device=self._device)
        distributed.all_reduce(shared, distributed.ReduceOp.MAX)
        return shared.tolist()

    def average_gradients(self, parameters: Iterable[Tensor]) -> None:
        """DistributedDataParallel wants one forward call a step, and the GAN's cycle makes many."""
        if self.size == 1:
            return
        gradients = [p.grad for p in parameters if p.grad is not None]
        flat = torch.cat([gradient.flatten() for gradient in gradients]) / self.size
        distributed.all_reduce(flat)
        for gradient, mean in zip(
            gradients, flat.split([g.numel() for g in gradients]), strict=True
        ):
            gradient.copy_(mean.view(gradient.shape))
