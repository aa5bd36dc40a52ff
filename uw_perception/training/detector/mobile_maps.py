"""The shipped SSD's feature maps: a shortened timm MobileNet and a feature pyramid."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from uw_perception.training.detector.anchors import Level
from uw_perception.training.detector.depthwise import speed_up_depthwise
from uw_perception.training.detector.stem import Stem

# Matching is by the predicted box, so one square for each cell is enough.
LEVELS = tuple(Level(stride, ((4 * stride, 4 * stride),)) for stride in (8, 16, 32))


def _conv(inputs: int, outputs: int, side: int, groups: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, side, padding=side // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class MobileMaps(nn.Module):
    levels = LEVELS

    def __init__(self, backbone: str, last_stage_blocks: int, width: int, pretrained: bool) -> None:
        super().__init__()
        net = timm.create_model(backbone, pretrained=pretrained)
        stages = list(net.get_submodule("blocks").children())
        stem = Stem(net.get_submodule("conv_stem"))
        self.stages = nn.ModuleList(
            [
                nn.Sequential(stem, net.get_submodule("bn1"), stages[0], stages[1]),
                stages[2],
                nn.Sequential(*list(stages[3].children())[:last_stage_blocks]),
            ]
        )
        with torch.no_grad():
            probed = self.eval()._stage_outputs(torch.zeros(1, 3, 64, 64))
        self.train()
        self.laterals = nn.ModuleList(_conv(each.shape[1], width, 1) for each in probed)
        self.fusions = nn.ModuleList(_conv(width, width, 3) for _ in LEVELS)
        self.towers = nn.ModuleList(
            nn.Sequential(_conv(width, width, 5, groups=width), _conv(width, 2 * width, 1))
            for _ in LEVELS
        )
        self.channels = [2 * width] * len(LEVELS)
        speed_up_depthwise(self)

    def freeze_early_layers(self) -> None:
        """Those down to stride 4 hold 1% of the weights, and cost a fifth of a training step."""
        for layer in list(self.stages[0].children())[:3]:
            layer.eval().requires_grad_(False)

    def _stage_outputs(self, x: Tensor) -> list[Tensor]:
        outputs = []
        for stage in self.stages:
            x = stage(x)
            outputs.append(x)
        return outputs

    def forward(self, images: Tensor) -> list[Tensor]:
        stage_outputs = self._stage_outputs(images)
        maps: list[Tensor] = []
        coarser = None
        for i in reversed(range(len(LEVELS))):
            x = self.laterals[i](stage_outputs[i])
            if coarser is not None:
                x = x + functional.interpolate(coarser, scale_factor=2.0)
            coarser = self.fusions[i](x)
            maps.insert(0, self.towers[i](coarser))
        return maps
