"""A run's whole state in one safetensors file, with its progress in the metadata."""

import json
import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import nn

from uw_perception.common.files import write_atomically
from uw_perception.errors import InputError
from uw_perception.training.distributed import ProcessGroup, rank
from uw_perception.training.optimiser import Optimiser

log = logging.getLogger(__name__)
CHECKPOINT_NAME = "checkpoint.safetensors"
CHECKPOINT_FORMAT = 1


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0


class Checkpoint:
    def __init__(
        self, folder: Path, recipe: Mapping[str, Any], parts: Mapping[str, nn.Module | Optimiser]
    ) -> None:
        self._path = folder / CHECKPOINT_NAME
        self._recipe = json.loads(json.dumps(recipe))
        self._parts = parts

    def save(self, progress: Progress) -> None:
        if rank():
            return
        tensors = {
            f"{name}/{key}": value.contiguous()
            for name, part in self._parts.items()
            for key, value in part.state_dict().items()
        }
        run = {"format": CHECKPOINT_FORMAT, "recipe": self._recipe, "progress": asdict(progress)}
        write_atomically(self._path, safetensors.torch.save(tensors, {"run": json.dumps(run)}))

    def load(self, group: ProcessGroup) -> Progress:
        is_here = not rank() and self._path.exists()
        if not group.largest([is_here])[0]:
            return Progress()
        content = group.leaders_bytes(self._path.read_bytes() if is_here else b"")
        try:
            tensors = safetensors.torch.load(content)
            # The library gives metadata only from a file; the format starts with its JSON's length.
            header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
            run = json.loads(header["__metadata__"]["run"])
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
