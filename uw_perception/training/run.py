"""What every training command is told, and what it records in the card."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from uw_perception.common.arrays import Pixels
from uw_perception.common.files import lock_or_refuse
from uw_perception.common.hardware import describe_cpu
from uw_perception.errors import InputError, ModelError
from uw_perception.runtime.models import WEIGHTS_NAME, Card, read_card
from uw_perception.training import loop
from uw_perception.training.checkpoint import CHECKPOINT_NAME, Progress
from uw_perception.training.distributed import rank
from uw_perception.training.job import INIT_KEY, Job
from uw_perception.training.loop import Schedule
from uw_perception.training.model_files import save_model


@dataclass(frozen=True)
class Run:
    """One training command: where it writes, how long it trains, and on which device."""

    out: Path
    schedule: Schedule
    batch_size: int
    device: torch.device
    command: str
    terms: str

    @contextmanager
    def claim_folder(self) -> Iterator[None]:
        """Refuse someone's model or a running job's folder, then seed the starting weights."""
        with ExitStack() as stack:
            if not rank():
                self._lock_folder(stack)
            torch.manual_seed(self.schedule.seed)
            yield

    def _lock_folder(self, stack: ExitStack) -> None:
        taken = InputError(f"{self.out} exists and is not a run to continue; choose another --out.")
        if self.out.is_file():
            raise taken
        is_new = not self.out.exists()
        self.out.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.out, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        lock_or_refuse(descriptor, f"Another training is writing to {self.out} now.")
        if is_new:
            stack.callback(self._remove_if_empty)
        if any(self.out.glob("[!.]*")) and not (self.out / CHECKPOINT_NAME).exists():
            raise taken

    def _remove_if_empty(self) -> None:
        if not any(self.out.iterdir()):
            self.out.rmdir()

    def train(self, net: loop.Net, take_step: loop.TakeStep, job: Job) -> tuple[loop.Net, Progress]:
        job = replace(job, settings={**job.settings, "batch_size": self.batch_size})
        return loop.train(net, take_step, self.schedule, self.out, job)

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
        record: dict[str, Any] = {
            "command": self.command,
            "data": list(data),
            "terms": self.terms,
            "hardware": torch.cuda.get_device_name() if on_gpu else describe_cpu(),
            "steps": progress.steps,
            "minutes": round(progress.seconds / 60, 1),
        }
        earlier, record[INIT_KEY] = card.training, card.sha256.get(WEIGHTS_NAME)
        # A run that began before an upgrade started from an earlier stage of a shipped model.
        for index, stage in enumerate(card.training):
            if stage.get(INIT_KEY) and stage[INIT_KEY] in progress.job.values():
                earlier, record[INIT_KEY] = card.training[:index], stage[INIT_KEY]
        card = replace(card, training=[*earlier, record], scores=[])
        with suppress(ModelError):
            card = replace(card, unknown_keys=card.unknown_keys | read_card(self.out).unknown_keys)
        save_model(net, card, self.out, calibration_bgr)
