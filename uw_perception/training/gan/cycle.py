"""The two cycles and their losses, Eq. 16 to 23."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from uw_perception.training import loop
from uw_perception.training.detector.losses import object_focused_loss, patch_loss
from uw_perception.training.detector.matching import Targets, match
from uw_perception.training.detector.ssd import Ssd
from uw_perception.training.enhancer.correction import apply_correction
from uw_perception.training.enhancer.net import EnhancerConfig, EnhancerNet
from uw_perception.training.enhancer.perceptor import predict
from uw_perception.training.gan.baselines import Mscnn
from uw_perception.training.gan.config import GanConfig
from uw_perception.training.gan.networks import Discriminator, Generator
from uw_perception.training.model_files import build_net
from uw_perception.training.picture_losses import gradient_loss, structure_loss
from uw_perception.training.precision import fast_precision
from uw_perception.water.formation import transmission_and_veil

# The range at which a depth channel reads 1.
FULL_RANGE_M = 8.0
PERCEPTORS = {"patch": patch_loss, "object-focused": object_focused_loss}


class Batch(NamedTuple):
    air_bgr: Tensor
    range_m: Tensor
    truth: Targets
    water_bgr: Tensor


def describe_networks(config: GanConfig) -> tuple[dict[str, Any], dict[str, Any]]:
    """The synthesiser's and the enhancer's 'network', as their cards hold it."""
    sizes = {"channels": config.channels, "residual_blocks": config.residual_blocks}
    branches = {key: getattr(config, key) for key in ("cnn", "absorption", "scatter")}
    settings: dict[str, dict[str, Any]] = {
        "hybrid": {**branches, **sizes, "cnn_channels": config.cnn_channels},
        "jerlov": {"jerlov_type": config.jerlov_type},
        "cyclegan": sizes,
        "correction": asdict(EnhancerConfig()),
        "generator": {**sizes, "outputs": 3 if config.synthesis == "cyclegan" else 4},
        "dense": {"channels": config.channels},
    }
    synthesiser, enhancer = (
        {"architecture": name, **settings.get(name, {})}
        for name in (config.synthesis, config.enhancer)
    )
    return synthesiser, enhancer


@contextmanager
def _held(net: nn.Module) -> Iterator[None]:
    """Gradients pass through what `net` computes here, but do not reach its weights."""
    net.requires_grad_(False)
    yield
    net.requires_grad_(True)


def _judged(logits: Tensor, as_real: bool) -> Tensor:
    """-log D, or -log(1 - D)."""
    return functional.softplus(-logits if as_real else logits).mean()


class Cycle(nn.Module):
    """Each term reaches only the network whose equation it is in, so one sum trains all four."""

    def __init__(self, config: GanConfig) -> None:
        super().__init__()
        self.config, self.uses_depth = config, config.synthesis != "cyclegan"
        self.synthesiser, self.enhancer = map(build_net, describe_networks(config))
        # An enhancer with no depth output of its own gets one, which is never exported.
        needs_depth = self.uses_depth and config.enhancer in ("correction", "dense")
        self.ranger = Generator(config.channels, 1, 1, 3) if needs_depth else None
        self.water_judge, self.air_judge = (
            Discriminator(inputs, config.discriminator_channels, config.spectral_norm)
            for inputs in (3, 3 + self.uses_depth)
        )

    def enhance(self, water_bgr: Tensor) -> Tensor:
        """BGR, and depth too if the synthesiser uses it."""
        if isinstance(self.enhancer, EnhancerNet):
            frames = (water_bgr.detach().clamp(0, 1) * 255).round().byte().movedim(1, -1).cpu()
            corrections = predict(self.enhancer, list(frames.numpy()), water_bgr.device)
            air = apply_correction(water_bgr, corrections)
        else:
            air = self.enhancer(water_bgr)
        return torch.cat([air, self.ranger(water_bgr)], 1) if self.ranger else air

    def step(self, batch: Batch, perceptor: Ssd | None) -> loop.Step:
        if isinstance(self.enhancer, Mscnn):
            return _transmission_step(self.enhancer, batch)
        config, water = self.config, batch.water_bgr
        air = batch.air_bgr
        if self.uses_depth:
            air = torch.cat([air, (batch.range_m / FULL_RANGE_M).clamp(max=1)], 1)
        synthetic, enhanced = self.synthesiser(batch.air_bgr, batch.range_m), self.enhance(water)
        # CycleGAN trains both generators on each cycle; Eq. 16 and 22 give each its own.
        to_air, to_water = (x.detach() if self.uses_depth else x for x in (synthetic, enhanced))
        air_again = self.enhance(to_air)

        losses = {
            "air cycle": config.cycle_weight * functional.l1_loss(air_again[:, :3], air[:, :3])
        }
        if self.uses_depth:
            depth = functional.l1_loss(air_again[:, 3], air[:, 3])
            losses["depth cycle"] = config.depth_weight * depth
        if config.synthesis != "watergan":
            water_again = self.synthesiser(
                to_water[:, :3], FULL_RANGE_M * to_water[:, 3:].clamp(0, 1)
            )
            losses["water cycle"] = config.cycle_weight * functional.l1_loss(water_again, water)
        for name, judge, real, fake in (
            ("water", self.water_judge, water, synthetic),
            ("air", self.air_judge, air, enhanced),
        ):
            with _held(judge):
                losses[f"{name} adversarial"] = config.adversarial_weight * _judged(
                    judge(fake), True
                )
            on_real, on_fake = judge(torch.cat([real, fake.detach()])).chunk(2)
            losses[f"{name} discriminator"] = _judged(on_real, True) + _judged(on_fake, False)
        if perceptor:
            with fast_precision(water.device):
                output = perceptor(air_again[:, :3] * 255)
            loss = PERCEPTORS[config.perceptor](
                output, match(perceptor.config, output, batch.truth)
            )
            losses[config.perceptor] = config.perceptor_weight * loss
        if config.structure_weight:
            greys = (
                torch.cat(pair).mean(1, True)
                for pair in ((enhanced[:, :3], synthetic), (water, air[:, :3]))
            )
            losses["structure"] = config.structure_weight * structure_loss(*greys)
        if config.gradient_weight:
            losses["gradient"] = config.gradient_weight * gradient_loss(
                air_again[:, :3], air[:, :3]
            )
        pictures = {"air": air, "synthetic": synthetic, "water": water, "enhanced": enhanced}
        return loop.Step(losses, {name: images[:, :3] for name, images in pictures.items()})


def _transmission_step(net: Mscnn, batch: Batch) -> loop.Step:
    survival, light = torch.rand(2, len(batch.air_bgr), 1, 1, 1, device=batch.air_bgr.device)
    relative_range = batch.range_m / batch.range_m.amax((2, 3), keepdim=True)
    truth, veil = transmission_and_veil(relative_range, (-0.5 - survival).exp(), 0.7 + 0.3 * light)
    hazy = batch.air_bgr * truth + veil
    coarse, fine = (functional.mse_loss(guess, truth) for guess in net.transmissions(hazy))
    return loop.Step({"coarse": coarse, "fine": fine}, {"air": batch.air_bgr, "hazy": hazy})
