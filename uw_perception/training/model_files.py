"""Between a torch network and its model folder."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
from torch import nn

from uw_perception.common.arrays import Pixels
from uw_perception.common.files import write_atomically
from uw_perception.errors import ModelError
from uw_perception.runtime.models import CPU_GRAPH, INT8_GRAPH, WEIGHTS_NAME, Card, Model
from uw_perception.training.detector.quantization import quantize
from uw_perception.training.detector.ssd import Ssd, SsdConfig
from uw_perception.training.enhancer.net import EnhancerConfig, EnhancerNet
from uw_perception.training.export import export_graphs
from uw_perception.training.gan import baselines, networks, synthesis
from uw_perception.training.waternet.net import WaterNet

Net = TypeVar("Net", bound=nn.Module)
BUILDERS: dict[str, Callable[..., nn.Module]] = {
    "ssd": lambda class_count, **config: Ssd(class_count, SsdConfig(**config)),
    "correction": lambda **config: EnhancerNet(EnhancerConfig(**config)),
    "waternet": WaterNet,
    "generator": networks.Generator,
    "dense": baselines.DenseGenerator,
    "mscnn": baselines.Mscnn,
    "hybrid": synthesis.Hybrid,
    "jerlov": synthesis.Jerlov,
    "watergan": synthesis.WaterGan,
    "cyclegan": synthesis.CycleGan,
}


def build_net(network: Mapping[str, Any]) -> nn.Module:
    """From a card's 'network'."""
    settings = dict(network)
    return BUILDERS[settings.pop("architecture")](**settings)


def load_net(model: Model) -> nn.Module:
    weights = safetensors.torch.load(model.read(WEIGHTS_NAME))
    try:
        net = build_net(model.card.network)
        net.load_state_dict(weights)
    except (TypeError, RuntimeError) as error:
        raise ModelError(
            f"The weights in {model.folder} do not fit its card's 'network'."
        ) from error
    return net


def load_as(kind: type[Net], model: Model) -> Net:
    if not isinstance(net := load_net(model), kind):
        raise ModelError(
            f"{model.folder} holds a '{model.card.architecture}' network, which this cannot train."
        )
    return net


def save_model(
    net: nn.Module,
    card: Card,
    folder: Path,
    calibration_bgr: Sequence[Pixels] = (),
    int8_graph: bytes = b"",
) -> Card:
    """A detector's INT8 graph is made anew from frames to measure its ranges on, or is given."""
    tensors = {name: value.contiguous() for name, value in net.cpu().state_dict().items()}
    files = {WEIGHTS_NAME: safetensors.torch.save(tensors), **export_graphs(net, card)}
    if calibration_bgr:
        int8_graph = quantize(files[CPU_GRAPH], calibration_bgr, card.input_wh)
    if int8_graph:
        files[INT8_GRAPH] = int8_graph
    for name, content in files.items():
        write_atomically(folder / name, content)
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    card = replace(card, sha256=sums)
    card.write(folder)
    return card
