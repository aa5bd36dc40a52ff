"""The one training loop: seeded, resumable, and bounded in steps or minutes."""

import copy
import json
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from tqdm import tqdm

from uw_perception.errors import InputError
from uw_perception.files import write_atomically
from uw_perception.interrupts import stop_requests
from uw_perception.training.optimiser import Optimiser

log = logging.getLogger(__name__)
CHECKPOINT_NAME = "checkpoint.safetensors"
CHECKPOINT_FORMAT = 1
CHECKPOINT_INTERVAL_S = 60
WARM_UP_SHARE = 0.02
FINAL_RATE_SHARE = 0.02
AVERAGE_DECAY = 0.998

Net = TypeVar("Net", bound=nn.Module)
# Given the step's number and its own random generator, the loss of that step's batch.
StepLoss = Callable[[int, np.random.Generator], Tensor]


@dataclass(frozen=True)
class Schedule:
    """Training ends at whichever bound comes first. With steps alone it is repeatable."""

    learning_rate: float
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0

    def share_done(self, progress: "Progress") -> float:
        by_steps = progress.steps / self.steps if self.steps else 0.0
        by_time = progress.seconds / (60 * self.minutes) if self.minutes else 0.0
        return min(max(by_steps, by_time), 1.0)

    def rate_at(self, share_done: float) -> float:
        warmth = min(0.05 + share_done / WARM_UP_SHARE, 1.0)
        return self.learning_rate * warmth * (1 - share_done * (1 - FINAL_RATE_SHARE))


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("CUDA was asked for, but torch finds no GPU; use --device cpu.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def fast_precision(device: torch.device) -> torch.autocast:
    """bf16 where the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def place(net: Net, device: torch.device) -> Net:
    return net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def train(
    net: Net, step_loss: StepLoss, schedule: Schedule, folder: Path, recipe: Mapping[str, Any]
) -> tuple[Net, Progress]:
    """Train a placed `net`, or go on from the checkpoint in `folder`; returns the averaged weights.

    `recipe` holds what must be the same for a checkpoint to be continued.
    """
    average = copy.deepcopy(net).eval()
    optimiser = Optimiser(net)
    checkpoint = Checkpoint(
        folder, recipe, {"net": net, "average": average, "optimiser": optimiser}
    )
    progress = checkpoint.load()
    saved_at_s = progress.seconds
    recent_loss = None
    net.train()
    layout = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
    done = schedule.share_done(progress)
    bar = tqdm(desc="Training", total=1.0, initial=done, bar_format=layout, mininterval=1)
    with bar, stop_requests() as stop:
        while done < 1 and not stop.is_set():
            started_s = time.monotonic()
            # A generator for each step makes a resumed run the same as an unbroken one.
            loss = step_loss(progress.steps, np.random.default_rng([schedule.seed, progress.steps]))
            if not loss.isfinite():
                raise InputError(
                    f"Training diverged at step {progress.steps}; the last checkpoint is kept. "
                    "Run again with a lower --learning-rate."
                )
            torch.autograd.backward(loss)
            optimiser.step(schedule.rate_at(done))
            _update_average(average, net, progress.steps)
            progress.steps += 1
            progress.seconds += time.monotonic() - started_s

            recent_loss = (
                loss.item() if recent_loss is None else 0.99 * recent_loss + loss.item() / 100
            )
            done = schedule.share_done(progress)
            bar.set_postfix(step=progress.steps, loss=f"{recent_loss:.3f}", refresh=False)
            bar.update(done - bar.n)
            if progress.seconds - saved_at_s > CHECKPOINT_INTERVAL_S:
                checkpoint.save(progress)
                saved_at_s = progress.seconds
        checkpoint.save(progress)
    if done < 1:
        log.warning("Stopped at step %d. Run the same command to go on.", progress.steps)
        raise KeyboardInterrupt
    return average, progress


@torch.no_grad()
def _update_average(average: nn.Module, net: nn.Module, steps: int) -> None:
    # Early on the average follows closely, so that a short run is not mostly its starting weights.
    decay = min(AVERAGE_DECAY, steps / (steps + 20))
    for mean, value in zip(average.state_dict().values(), net.state_dict().values(), strict=True):
        if mean.is_floating_point():
            mean.lerp_(value, 1 - decay)


class Checkpoint:
    """One safetensors file with the state of each part, and the progress in its metadata."""

    def __init__(
        self, folder: Path, recipe: Mapping[str, Any], parts: Mapping[str, nn.Module | Optimiser]
    ) -> None:
        self._path = folder / CHECKPOINT_NAME
        self._recipe = json.loads(json.dumps(recipe))
        self._parts = parts

    def save(self, progress: Progress) -> None:
        tensors = {
            f"{name}/{key}": value.contiguous()
            for name, part in self._parts.items()
            for key, value in part.state_dict().items()
        }
        run = {"format": CHECKPOINT_FORMAT, "recipe": self._recipe, "progress": asdict(progress)}
        write_atomically(self._path, safetensors.torch.save(tensors, {"run": json.dumps(run)}))

    def load(self) -> Progress:
        if not self._path.exists():
            return Progress()
        try:
            with safetensors.safe_open(self._path, "pt") as file:
                run = json.loads(file.metadata()["run"])
            tensors = safetensors.torch.load(self._path.read_bytes())
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"{self._path} is damaged; delete it to start again.") from error
        changed = [key for key, value in self._recipe.items() if run["recipe"].get(key) != value]
        if changed:
            raise InputError(
                f"{self._path} belongs to a run with other settings ({', '.join(changed)}); "
                "choose another --out."
            )
        for name, part in self._parts.items():
            own = {k.split("/")[1]: v for k, v in tensors.items() if k.startswith(f"{name}/")}
            part.load_state_dict(own)
        progress = Progress(**run["progress"])
        log.info("Going on from step %d.", progress.steps)
        return progress
