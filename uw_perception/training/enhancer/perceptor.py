"""A frozen detector that scores what an enhancer makes of labelled frames."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from uw_perception.common.arrays import Pixels
from uw_perception.enhance.correction import MAP_SIDE, split_corrections
from uw_perception.enhance.summary import summarise
from uw_perception.runtime.models import Model
from uw_perception.training import loop
from uw_perception.training.detector.crops import Crop, to_batch
from uw_perception.training.detector.ssd import Ssd
from uw_perception.training.enhancer.correction import apply_correction
from uw_perception.training.enhancer.net import EnhancerNet
from uw_perception.training.model_files import load_as


def load_perceptor(detector: Model, device: torch.device) -> Ssd:
    """Neither its weights nor its batch statistics can move."""
    return loop.place(load_as(Ssd, detector), device).eval().requires_grad_(False)


def predict(net: EnhancerNet, frames_bgr: Sequence[Pixels], device: torch.device) -> Tensor:
    summaries = np.stack([summarise(frame_bgr) for frame_bgr in frames_bgr])
    corrections: Tensor = net(torch.from_numpy(summaries).to(device))
    return corrections


def enhance_crops(
    net: EnhancerNet, frames_bgr: Sequence[Pixels], crops: Sequence[Crop], device: torch.device
) -> tuple[Tensor, Tensor]:
    """Each crop before and after, in 0-1. As on the vehicle, the net sees the whole frame."""
    matrices, curves, maps = split_corrections(predict(net, frames_bgr, device))
    centres = (np.arange(MAP_SIDE) + 0.5) / MAP_SIDE
    cells = np.stack(np.meshgrid(centres, centres), -1)
    grids = [
        2 * crop.to_scene(cells * crop.size_wh) / crop.scene.image_bgr.shape[1::-1] - 1
        for crop in crops
    ]
    maps = functional.grid_sample(
        maps, torch.from_numpy(np.stack(grids)).to(maps), "bilinear", "border", False
    )
    corrections = torch.cat([part.flatten(1) for part in (matrices, curves, maps)], 1)
    views = [crop.cut(frame) for crop, frame in zip(crops, frames_bgr, strict=True)]
    raw = to_batch(views, device).contiguous() / 255
    # The letterbox pads after the correction.
    whole = [
        crop.cut(np.full((*crop.scene.image_bgr.shape[:2], 1), 255, np.uint8)) for crop in crops
    ]
    inside = torch.from_numpy(np.stack(whole) == 255).to(device)[:, None]
    return raw, torch.where(inside, apply_correction(raw, corrections), raw)
