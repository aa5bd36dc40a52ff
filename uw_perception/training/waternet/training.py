"""`uw train waternet`: whole pictures, made small, with an L1 and a perceptual loss."""

import logging
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from uw_perception.enhance.waternet_inputs import waternet_inputs
from uw_perception.errors import InputError
from uw_perception.runtime.models import Card, open_model
from uw_perception.training import loop
from uw_perception.training.detector.crops import to_batch
from uw_perception.training.enhancer.pair_views import load_pairs
from uw_perception.training.job import Job, checksum
from uw_perception.training.model_files import load_as
from uw_perception.training.precision import fast_precision
from uw_perception.training.run import Run
from uw_perception.training.waternet.net import WaterNet

log = logging.getLogger(__name__)
# The paper's judge, then what stands in for it.
JUDGES = {"vgg19.tv_in1k": "VGG-19 relu5_4", "vgg16.tv_in1k": "VGG-16 relu5_3, in place of VGG-19"}
PERCEPTUAL_WEIGHT = 0.05
IMAGENET_MEAN_RGB, IMAGENET_DEVIATION_RGB = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# The size at which the paper runs it. Larger frames are enhanced at this size.
LIMIT_WH = [640, 480]


def load_judge() -> tuple[nn.Module, str]:
    for name, description in JUDGES.items():
        try:
            net = timm.create_model(name, pretrained=True)
        except OSError:
            log.warning("The weights of %s could not be downloaded.", name)
            continue
        *layers, _ = net.get_submodule("features").children()
        return nn.Sequential(*layers).eval().requires_grad_(False), description
    raise InputError("Water-Net's loss needs VGG's weights from huggingface.co; go online.")


def train_waternet(roots: Sequence[Path], side_px: int, init: str | None, run: Run) -> None:
    net, card = WaterNet(), Card("enhancer", {"architecture": "waternet"}, LIMIT_WH)
    if start := open_model("enhancer", init) if init else None:
        net, card = load_as(WaterNet, start), start.card
    net = loop.place(net, run.device)
    data: list[str] = []
    stacks = [
        cv2.merge(
            [
                cv2.resize(image, (side_px, side_px), interpolation=cv2.INTER_AREA)
                for image in (*np.dsplit(waternet_inputs(raw), 4), reference)
            ]
        )
        for root in roots
        for raw, reference in load_pairs(root, data)
    ]
    judge, description = load_judge()
    judge = loop.place(judge, run.device)
    data.append(f"perceptual loss: ImageNet weights of {description}")
    mean, deviation = (
        torch.tensor(values, device=run.device)[:, None, None]
        for values in (IMAGENET_MEAN_RGB, IMAGENET_DEVIATION_RGB)
    )

    def features(images_bgr_unit: Tensor) -> Tensor:
        maps: Tensor = judge((images_bgr_unit.flip(1) - mean) / deviation)
        return maps.float()

    def take_step(_: int, rng: np.random.Generator) -> loop.Step:
        chosen = (stacks[index] for index in rng.integers(len(stacks), size=run.batch_size))
        turned = [np.rot90(each[:: rng.choice([1, -1])], rng.choice(4)) for each in chosen]
        inputs, reference = (to_batch(turned, run.device) / 255).split([12, 3], 1)
        with fast_precision(run.device):
            enhanced = net(inputs)
            perceptual = functional.mse_loss(features(enhanced), features(reference))
        losses = {
            "L1": functional.l1_loss(enhanced, reference),
            "perceptual": PERCEPTUAL_WEIGHT * perceptual,
        }
        return loop.Step(
            losses, {"raw": inputs[:, :3], "enhanced": enhanced, "reference": reference}
        )

    job = Job({"data": data, "side_px": side_px, "images": checksum(stacks)}, {"init": start})
    trained, progress = run.train(net, take_step, job)
    run.finish(trained, card, data, progress)
