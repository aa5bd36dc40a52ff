"""What makes one training job differ from another, so that only the same job is resumed."""

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uw_perception.runtime.models import WEIGHTS_NAME, Model, shipped_folders

# In a card's record of a run: the checksum of the weights that it started from.
INIT_KEY = "init_sha256"
CHECKSUMS = ("images", "labels", "footage")


def checksum(arrays: Iterable[NDArray[Any]]) -> int:
    """Of the data as training sees it, so that moving or renaming files changes nothing."""
    total = 0
    for array in arrays:
        total = zlib.crc32(repr(array.shape).encode(), total)
        total = zlib.crc32(np.ascontiguousarray(array).data, total)
    return total


@dataclass(frozen=True)
class Job:
    """The data, options and models of a run. Its length is no part of it."""

    settings: Mapping[str, Any]
    # By the option that names each. A method or YOLO file has no weights, so it goes by name.
    models: Mapping[str, Model | str | None] = field(default_factory=dict)

    def record(self) -> dict[str, Any]:
        models = {
            option: model.card.sha256.get(WEIGHTS_NAME) if isinstance(model, Model) else model
            for option, model in self.models.items()
        }
        return dict(json.loads(json.dumps({**self.settings, **models})))

    def differences(self, recorded: Mapping[str, Any]) -> list[str]:
        """In words. What was not recorded cannot differ."""
        found = []
        for key, value in self.record().items():
            if key not in recorded or recorded[key] in (value, *self._earlier_weights(key)):
                continue
            if key in CHECKSUMS:
                found.append(f"other {key}")
            elif key in self.models:
                found.append(f"another {key} model")
            else:
                found.append(f"{key} {recorded[key]}, not {value}")
        return found

    def _earlier_weights(self, option: str) -> list[str]:
        """An upgrade puts a further trained model under a shipped name; the command is the same."""
        model = self.models.get(option)
        if isinstance(model, Model) and model.folder in shipped_folders(model.card.kind).values():
            return [run[INIT_KEY] for run in model.card.training if run.get(INIT_KEY)]
        return []
