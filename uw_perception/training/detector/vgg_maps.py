"""SSD512's seven feature maps, on VGG-16 (Liu et al., ECCV 2016)."""

import math
from itertools import pairwise

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from uw_perception.training.detector.anchors import Level
from uw_perception.training.detector.stem import Stem

SIDE_PX = 512
SCALES = (0.07, 0.15, 0.3, 0.45, 0.6, 0.75, 0.9, 1.05)
CONV4_3_END = 23
CONV4_3_NORM = 20.0


def _level(index: int, side_px: float, next_side_px: float) -> Level:
    ratios = (1, 2, 1 / 2, 3, 1 / 3) if 1 <= index <= 4 else (1, 2, 1 / 2)
    between_px = math.sqrt(side_px * next_side_px)
    sizes_wh = [(side_px * math.sqrt(ratio), side_px / math.sqrt(ratio)) for ratio in ratios]
    return Level(8 << index, (*sizes_wh, (between_px, between_px)))


def _extra(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs // 2, 1),
        nn.ReLU(),
        nn.Conv2d(outputs // 2, outputs, 3, 2, 1),
        nn.ReLU(),
    )


class VggMaps(nn.Module):
    levels = tuple(
        _level(i, *sides) for i, sides in enumerate(pairwise(SIDE_PX * s for s in SCALES))
    )
    channels = (512, 1024, 512, 256, 256, 256, 256)

    def __init__(self, backbone: str, pretrained: bool) -> None:
        super().__init__()
        net = timm.create_model(backbone, pretrained=pretrained, num_classes=0)
        *layers, _ = net.get_submodule("features").children()
        layers[0] = Stem(layers[0])
        fc6_fc7 = (nn.Conv2d(512, 1024, 3, 1, 6, 6), nn.ReLU(), nn.Conv2d(1024, 1024, 1), nn.ReLU())
        self.stages = nn.ModuleList(
            [
                nn.Sequential(*layers[:CONV4_3_END]),
                nn.Sequential(*layers[CONV4_3_END:], nn.MaxPool2d(3, 1, 1), *fc6_fc7),
                *(_extra(*pair) for pair in pairwise(self.channels[1:])),
            ]
        )
        self.scale = nn.Parameter(torch.full((self.channels[0],), CONV4_3_NORM))

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = []
        for stage in self.stages:
            x = stage(x)
            maps.append(x)
        # The sum of squares would overflow FP16.
        unit = functional.normalize(maps[0].float()).to(x.dtype)
        return [unit * self.scale[:, None, None], *maps[1:]]
