"""The one training loop: seeded, resumable, and bounded in steps or minutes."""

import copy
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from uw_perception.common.signals import stop_requests
from uw_perception.errors import InputError
from uw_perception.training.checkpoint import Checkpoint, Progress
from uw_perception.training.distributed import ProcessGroup, rank
from uw_perception.training.job import Job
from uw_perception.training.optimiser import Optimiser
from uw_perception.training.tensorboard_log import TensorBoardLog

log = logging.getLogger(__name__)
CHECKPOINT_INTERVAL_S = 60
WARM_UP_SHARE = 0.02
FINAL_RATE_SHARE = 0.02
AVERAGE_DECAY = 0.998
SAMPLE_COUNT = 4

Net = TypeVar("Net", bound=nn.Module)


@dataclass(frozen=True)
class Step:
    losses: Mapping[str, Tensor]  # their sum is minimised
    pictures_bgr_unit: Mapping[str, Tensor]  # batches, B×3×H×W, of which a few are logged


# Takes the step's number and its own random generator.
TakeStep = Callable[[int, np.random.Generator], Step]


@dataclass(frozen=True)
class Schedule:
    """Training ends at whichever bound comes first. With steps alone it is repeatable."""

    learning_rate: float
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    held_share: float = 0.0  # of the run, before the rate starts to fall
    adam_betas: tuple[float, float] | None = None  # for plain Adam in place of Muon and AdamW
    # For any of the net's children that learn more slowly, by name.
    rate_shares: Mapping[str, float] = field(default_factory=dict)

    def share_done(self, progress: Progress) -> float:
        by_steps = progress.steps / self.steps if self.steps else 0.0
        by_time = progress.seconds / (60 * self.minutes) if self.minutes else 0.0
        return min(max(by_steps, by_time), 1.0)

    def rate_at(self, share_done: float) -> float:
        warmth = min(0.05 + share_done / WARM_UP_SHARE, 1.0)
        fallen = max(share_done - self.held_share, 0) / (1 - self.held_share)
        return self.learning_rate * warmth * (1 - fallen * (1 - FINAL_RATE_SHARE))


def place(net: Net, device: torch.device) -> Net:
    return net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def train(
    net: Net, take_step: TakeStep, schedule: Schedule, folder: Path, job: Job
) -> tuple[Net, Progress]:
    """Train a placed `net`, or go on from `folder`'s checkpoint; gives the averaged weights."""
    options = {"learning_rate": schedule.learning_rate, "seed": schedule.seed}
    job = replace(job, settings={**job.settings, **options})
    average = copy.deepcopy(net).eval()
    optimiser = Optimiser(net, schedule.adam_betas, schedule.rate_shares)
    checkpoint = Checkpoint(folder, job, {"net": net, "average": average, "optimiser": optimiser})
    with ExitStack() as stack:
        group = ProcessGroup(next(net.parameters()).device)
        stop = stack.enter_context(stop_requests())
        progress = checkpoint.load(group)
        # From here on the folder is known as a run's, however the process ends.
        checkpoint.save(progress)
        saved_at_s, done, stopped = progress.seconds, schedule.share_done(progress), 0.0
        board = (
            None if rank() else stack.enter_context(closing(TensorBoardLog(folder, progress.steps)))
        )
        layout = "Training: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
        bar = stack.enter_context(
            tqdm(total=1.0, initial=done, bar_format=layout, mininterval=1, disable=bool(rank()))
        )
        recent_loss = 0.0
        net.train()
        while done < 1 and not stopped:
            started_s = time.monotonic()
            # Seeding each step makes a resumed run the same as an unbroken one.
            rng = np.random.default_rng([schedule.seed, progress.steps, rank()])
            torch.manual_seed(rng.spawn(1)[0].integers(2**63))
            step = take_step(progress.steps, rng)
            loss = torch.stack(list(step.losses.values())).sum()
            torch.autograd.backward(loss)
            group.average_gradients(net.parameters())
            sound = loss.isfinite() and optimiser.step(schedule.rate_at(done))
            diverged, stopped, step_s = group.largest(
                [not sound, stop.is_set(), time.monotonic() - started_s]
            )
            if diverged:
                checkpoint.allow_change("learning_rate")
                raise InputError(
                    f"Training diverged at step {progress.steps}; the last checkpoint is kept. "
                    "Run again with a lower --learning-rate."
                )
            _update_average(average, net, progress.steps)
            progress.steps += 1
            progress.seconds += step_s
            done = schedule.share_done(progress)

            recent_loss += (loss.item() - recent_loss) * (0.01 if recent_loss else 1)
            bar.set_postfix(step=progress.steps, loss=f"{recent_loss:.3f}", refresh=False)
            bar.update(done - bar.n)
            if board:
                board.add_losses(progress.steps, step.losses)
            if done == 1 or stopped or progress.seconds - saved_at_s > CHECKPOINT_INTERVAL_S:
                checkpoint.save(progress)
                saved_at_s = progress.seconds
                if board:
                    board.flush(progress.steps)
                    samples = {n: b[:SAMPLE_COUNT] for n, b in step.pictures_bgr_unit.items()}
                    board.add_pictures(progress.steps, samples)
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
