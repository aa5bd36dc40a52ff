"""Model folders: a card, ONNX graphs, and safetensors for fine-tuning."""

import hashlib
import json
import os
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from uw_perception.common.files import write_atomically
from uw_perception.errors import ModelError

CARD_NAME = "card.json"
WEIGHTS_NAME = "weights.safetensors"
CARD_FORMAT = 1
CPU_GRAPH = "cpu.onnx"
GPU_GRAPH = "gpu.onnx"
INT8_GRAPH = "cpu_int8.onnx"
# An image-to-image network has one graph for every back end.
PICTURE_GRAPH = "picture.onnx"
MAX_PICTURE_SIDE_PX = 640
SSD_OUTPUT = "centres_log_sizes_logits"
ARCHITECTURES = {
    "enhancer": ("correction", "waternet", "generator", "dense", "mscnn"),
    "detector": ("ssd",),
    "water": ("hybrid", "jerlov", "watergan", "cyclegan"),
}

ModelChoice = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Card:
    """What card.json says of a model."""

    kind: str  # a key of ARCHITECTURES
    network: dict[str, Any]
    input_wh: list[int]
    classes: list[str] = field(default_factory=list)
    min_scores: dict[str, float] = field(default_factory=dict)  # default thresholds, by class
    trained_on: str | None = None  # the enhancer whose output a detector last learnt from
    # One entry for each run that led to these weights: command, data, terms, steps and hardware.
    training: list[dict[str, Any]] = field(default_factory=list)
    scores: list[dict[str, Any]] = field(default_factory=list)
    sha256: dict[str, str] = field(default_factory=dict)
    # Keys that a team has added to the file. They are written back as they were.
    unknown_keys: dict[str, Any] = field(default_factory=dict)

    @property
    def architecture(self) -> str:
        return str(self.network["architecture"])

    @property
    def is_image_to_image(self) -> bool:
        return self.kind == "enhancer" and self.architecture != "correction"

    @property
    def input_channels(self) -> int:
        """Of an image-to-image network."""
        return 12 if self.architecture == "waternet" else 3

    @property
    def graphs(self) -> list[str]:
        return [name for name in self.sha256 if name.endswith(".onnx")]

    def write(self, folder: Path) -> None:
        fields = {"format": CARD_FORMAT, **asdict(self)}
        fields |= fields.pop("unknown_keys")
        text = json.dumps(fields, indent=2, ensure_ascii=False)
        write_atomically(folder / CARD_NAME, f"{text}\n".encode())


@dataclass(frozen=True)
class Model:
    """A model folder, and its card."""

    folder: Path
    card: Card

    def read(self, name: str) -> bytes:
        """A file's content, once it is known to be what the card was written for."""
        path = self.folder / name
        cure = "copy the model folder again"
        if name != WEIGHTS_NAME:
            cure += f", or run `uw export {self.folder}`"
        try:
            content = path.read_bytes()
        except OSError as error:
            raise ModelError(f"{path} cannot be read ({error.strerror}); {cure}.") from error
        if hashlib.sha256(content).hexdigest() != self.card.sha256.get(name):
            raise ModelError(f"{path} is damaged, as its checksum is not the card's; {cure}.")
        return content


def shipped_models() -> Path:
    """`models/` in a checkout, or else in the `share` folder of the prefix that we are in."""
    package = Path(__file__).resolve().parents[1]
    if (package.parent / "package.xml").is_file():
        return package.parent / "models"
    shares = [
        p / "share" / "uw_perception" / "models" for p in (*package.parents, Path(sys.prefix))
    ]
    return next((share for share in shares if share.is_dir()), shares[-1])


def shipped_folders(kind: str) -> dict[str, Path]:
    return {p.parent.name: p.parent for p in sorted(shipped_models().glob(f"{kind}/*/{CARD_NAME}"))}


def open_model(kind: str, choice: str | os.PathLike[str]) -> Model:
    """Open a shipped model by name, or a model folder by path."""
    shipped = shipped_folders(kind)
    folder = shipped.get(choice) if isinstance(choice, str) else None
    folder = folder or Path(choice).expanduser()
    if not folder.is_dir():
        raise ModelError(
            f"The {kind} '{choice}' is neither a model folder nor one of: "
            f"{', '.join([*shipped, 'none'])}."
        )
    card = read_card(folder)
    if card.kind != kind:
        raise ModelError(f"{folder} was given as the {kind}, but its card says '{card.kind}'.")
    return Model(folder, card)


def is_none(choice: ModelChoice) -> bool:
    return isinstance(choice, str) and choice.lower() == "none"


def copy_model(model: Model, folder: Path) -> None:
    for name in model.card.sha256:
        write_atomically(folder / name, model.read(name))
    model.card.write(folder)


def read_card(folder: Path) -> Card:
    path = folder / CARD_NAME
    try:
        fields = json.loads(path.read_bytes())
        if fields.pop("format") > CARD_FORMAT:
            raise ModelError(f"{folder} was written by a newer uw_perception; upgrade to open it.")
        known = fields.keys() & Card.__dataclass_fields__.keys() - {"unknown_keys"}
        card = Card(**{key: fields.pop(key) for key in known}, unknown_keys=fields)
        _check(card)
    except OSError as error:
        raise ModelError(
            f"{folder} is not a model folder: it has no readable {CARD_NAME}."
        ) from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{path} is damaged ({error}); copy the model folder again.") from error
    return card


def _check(card: Card) -> None:
    if card.kind not in ARCHITECTURES:
        raise ValueError(f"'kind' must be one of {', '.join(ARCHITECTURES)}")
    if card.architecture not in ARCHITECTURES[card.kind]:
        raise ValueError(f"'architecture' must be one of {', '.join(ARCHITECTURES[card.kind])}")
    if len(card.input_wh) != 2 or not all(type(side) is int and side > 0 for side in card.input_wh):
        raise ValueError("'input_wh' must be a width and a height")
    if not isinstance(card.classes, list) or not all(isinstance(n, str) for n in card.classes):
        raise ValueError("'classes' must be a list of names")
    if len(card.classes) != card.network.get("class_count", 0):
        raise ValueError("'classes' must name each class of the network")
    if not all(n in card.classes and 0 <= score <= 1 for n, score in card.min_scores.items()):
        raise ValueError("'min_scores' must map names in 'classes' to scores from 0 to 1")
    if not isinstance(card.sha256, dict) or any(Path(name).name != name for name in card.sha256):
        raise ValueError("'sha256' must map file names to checksums")
