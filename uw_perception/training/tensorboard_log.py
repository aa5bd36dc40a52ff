"""Loss curves and sample pictures, for TensorBoard."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter

FOLDER_NAME = "logs"
STEPS_PER_POINT = 20


class TensorBoardLog:
    def __init__(self, run_folder: Path, first_step: int) -> None:
        # A killed run has logged past its checkpoint; TensorBoard is told to drop those points.
        self._writer = SummaryWriter(run_folder / FOLDER_NAME, purge_step=first_step + 1)
        self._recent: defaultdict[str, list[Tensor]] = defaultdict(list)

    def add_losses(self, step: int, losses: Mapping[str, Tensor]) -> None:
        for name, loss in losses.items():
            self._recent[name].append(loss.detach())
        if step % STEPS_PER_POINT == 0:
            self.flush(step)

    def add_pictures(self, step: int, pictures_bgr_unit: Mapping[str, Tensor]) -> None:
        for name, batch in pictures_bgr_unit.items():
            self._writer.add_images(name, batch.float().flip(1).clamp(0, 1), step)

    def flush(self, step: int) -> None:
        for name, values in self._recent.items():
            self._writer.add_scalar(f"loss/{name}", torch.stack(values).float().mean(), step)
        self._recent.clear()

    def close(self) -> None:
        self._writer.close()
