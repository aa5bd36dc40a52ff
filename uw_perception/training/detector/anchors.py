"""The SSD's anchors, and boxes coded as offsets from them (Liu et al., ECCV 2016)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

CENTRE_VARIANCE = 0.1
SIZE_VARIANCE = 0.2
# Keeps exp() finite while a new head still predicts nonsense.
MAX_LOG_SCALE = 4.0


class Level(NamedTuple):
    stride: int
    sizes_wh: tuple[tuple[float, float], ...]  # of the boxes around each cell


def make_anchors_cxcywh(height: int, width: int, levels: Sequence[Level]) -> Tensor:
    """The boxes of each cell of each feature map, row by row, in pixels: A×4."""
    boxes = []
    for stride, sizes_wh in levels:
        y, x = torch.meshgrid(
            *(torch.arange(math.ceil(side / stride)) for side in (height, width)), indexing="ij"
        )
        centres = (torch.stack([x, y], -1).reshape(-1, 1, 2) + 0.5) * stride
        parts = torch.broadcast_tensors(centres, torch.tensor(sizes_wh, dtype=torch.float32))
        boxes.append(torch.cat(parts, -1).reshape(-1, 4))
    return torch.cat(boxes)


def decode_xyxy(offsets: Tensor, anchors_cxcywh: Tensor) -> Tensor:
    sides = anchors_cxcywh[..., 2:]
    centres = anchors_cxcywh[..., :2] + offsets[..., :2] * (CENTRE_VARIANCE * sides)
    halves = (offsets[..., 2:] * SIZE_VARIANCE).clamp(max=MAX_LOG_SCALE).exp() * (sides / 2)
    return torch.cat([centres - halves, centres + halves], -1)


def offsets_as_line(anchors_cxcywh: Tensor) -> tuple[Tensor, Tensor]:
    """Scales and origins that turn offsets into a centre and the logs of a width and a height."""
    centres, sides = anchors_cxcywh[:, :2], anchors_cxcywh[:, 2:]
    scales = torch.cat([CENTRE_VARIANCE * sides, torch.full_like(sides, SIZE_VARIANCE)], 1)
    return scales, torch.cat([centres, sides.log()], 1)


def encode_offsets(boxes_xyxy: Tensor, anchors_cxcywh: Tensor) -> Tensor:
    sides = anchors_cxcywh[..., 2:]
    low, high = boxes_xyxy[..., :2], boxes_xyxy[..., 2:]
    shifts = ((low + high) / 2 - anchors_cxcywh[..., :2]) / (CENTRE_VARIANCE * sides)
    return torch.cat([shifts, ((high - low) / sides).log() / SIZE_VARIANCE], -1)
