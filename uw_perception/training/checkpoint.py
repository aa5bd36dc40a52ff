"""A run's whole state in one safetensors file, with its job and progress in the metadata."""

import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from uw_perception.common.files import write_atomically
from uw_perception.errors import InputError
from uw_perception.runtime.models import WEIGHTS_NAME
from uw_perception.training.distributed import ProcessGroup, rank
from uw_perception.training.job import Job
from uw_perception.training.optimiser import Optimiser

log = logging.getLogger(__name__)
CHECKPOINT_NAME = "checkpoint.safetensors"
CHECKPOINT_FORMAT = 2


@dataclass
class Progress:
    """How far a run has come, and the record of the job that it began as."""

    steps: int = 0
    seconds: float = 0.0
    job: dict[str, Any] = field(default_factory=dict)


class Checkpoint:
    """Saves and restores the networks and the optimiser of one job."""

    def __init__(self, folder: Path, job: Job, parts: Mapping[str, nn.Module | Optimiser]) -> None:
        self._path, self._job, self._parts = folder / CHECKPOINT_NAME, job, parts

    def save(self, progress: Progress) -> None:
        tensors = {
            f"{name}/{key}": value.contiguous()
            for name, part in self._parts.items()
            for key, value in part.state_dict().items()
        }
        self._write(tensors, progress)

    def load(self, group: ProcessGroup) -> Progress:
        is_here = not rank() and self._path.exists()
        if not group.largest([is_here])[0]:
            return Progress(job=self._job.record())
        content = group.leaders_bytes(self._path.read_bytes() if is_here else b"")
        tensors, progress = self._parse(content)
        if differences := self._job.differences(progress.job):
            raise InputError(
                f"{self._path.parent} holds another job, with {'; '.join(differences)}. "
                "Choose another --out, or give the first command again to go on with that job."
            )
        for name, part in self._parts.items():
            own = {k.split("/")[1]: v for k, v in tensors.items() if k.startswith(f"{name}/")}
            part.load_state_dict(own)
        progress.job = self._job.record() | progress.job
        log.info("Going on from step %d.", progress.steps)
        return progress

    def allow_change(self, setting: str) -> None:
        """Let the saved state go on with another value of this setting."""
        if not rank():
            tensors, progress = self._parse(self._path.read_bytes())
            del progress.job[setting]
            self._write(tensors, progress)

    def _write(self, tensors: dict[str, Tensor], progress: Progress) -> None:
        if rank():
            return
        done = {"steps": progress.steps, "seconds": progress.seconds}
        run = {"format": CHECKPOINT_FORMAT, "recipe": progress.job, "progress": done}
        write_atomically(self._path, safetensors.torch.save(tensors, {"run": json.dumps(run)}))

    def _parse(self, content: bytes) -> tuple[dict[str, Tensor], Progress]:
        try:
            tensors = safetensors.torch.load(content)
            # The library gives metadata only from a file; the format starts with its JSON's length.
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            run = json.loads(header["__metadata__"]["run"])
            if run["format"] > CHECKPOINT_FORMAT:
                raise InputError(f"{self._path} is from a newer uw_perception; upgrade to go on.")
            job = _from_format_1(run["recipe"]) if run["format"] == 1 else run["recipe"]
            return tensors, Progress(**run["progress"], job=job)
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise InputError(f"{self._path} is damaged; delete it to start again.") from error


def _from_format_1(recipe: Mapping[str, Any]) -> dict[str, Any]:
    """It knew a model by the checksums of all its files, and kept one model's at the top."""
    job = {key: value for key, value in recipe.items() if not key.endswith(".onnx")}
    if "tune_detector" in job:
        return job | {kind: job[kind][WEIGHTS_NAME] for kind in ("enhancer", "detector")}
    weights = job.pop(WEIGHTS_NAME, None)
    return job | {"detector" if "perceptor" in job else "init": weights}
