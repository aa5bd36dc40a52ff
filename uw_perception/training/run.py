"""What every training command is told, and what it records in the card."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import nn

from uw_perception.common.arrays import Pixels
from uw_perception.common.hardware import describe_cpu
from uw_perception.errors import InputError
from uw_perception.runtime.models import Card
from uw_perception.training.checkpoint import CHECKPOINT_NAME, Progress
from uw_perception.training.distributed import rank
from uw_perception.training.loop import Schedule
from uw_perception.training.model_files import save_model


@dataclass(frozen=True)
class Run:
    out: Path
    schedule: Schedule
    batch_size: int
    device: torch.device
    command: str
    terms: str

    def begin(self) -> None:
        """Refuse to train over someone's model, then seed the starting weights."""
        visible = self.out.is_dir() and any(not p.name.startswith(".") for p in self.out.iterdir())
        if self.out.is_file() or (visible and not (self.out / CHECKPOINT_NAME).exists()):
            raise InputError(
                f"{self.out} exists and is not a run to continue; choose another --out."
            )
        torch.manual_seed(self.schedule.seed)

    def finish(
        self,
        net: nn.Module,
        card: Card,
        data: Sequence[str],
        progress: Progress,
        calibration_bgr: Sequence[Pixels] = (),
    ) -> None:
        """Write the model. `card` is its starting weights', whose scores no longer hold."""
        if rank():
            return
        on_gpu = self.device.type == "cuda"
        record = {
            "command": self.command,
            "data": list(data),
            "terms": self.terms,
            "hardware": torch.cuda.get_device_name() if on_gpu else describe_cpu(),
            "steps": progress.steps,
            "minutes": round(progress.seconds / 60, 1),
        }
        save_model(
            net,
            replace(card, training=[*card.training, record], scores=[]),
            self.out,
            calibration_bgr,
        )
