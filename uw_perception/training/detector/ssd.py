"""A single-shot detector (Liu et al., ECCV 2016): a head on each of several feature maps."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from uw_perception.training.detector.anchors import make_anchors_cxcywh
from uw_perception.training.detector.mobile_maps import MobileMaps
from uw_perception.training.detector.vgg_maps import SIDE_PX, VggMaps

# Nearly every anchor is background; saying so from the start keeps the first steps stable.
INITIAL_OBJECT_PROBABILITY = 0.002


@dataclass(frozen=True)
class SsdConfig:
    backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    # Seabed objects are small, so most of the stride-32 stage costs time and finds nothing.
    last_stage_blocks: int = 3
    pyramid_channels: int = 48

    @property
    def is_original(self) -> bool:
        """With VGG come the first SSD's anchors, matching and loss."""
        return self.backbone.startswith("vgg16")


# Each name that `--network` takes, with its input's width and height.
NETWORKS = {
    "mobile": (SsdConfig(), [640, 384]),
    "ssd512": (SsdConfig("vgg16.tv_in1k", 0, 0), [SIDE_PX, SIDE_PX]),
}


class SsdOutput(NamedTuple):
    logits: Tensor  # B×A×(1+C), background first
    offsets: Tensor  # B×A×4
    anchors_cxcywh: Tensor  # A×4


class Ssd(nn.Module):
    """Takes B×3×H×W BGR in 0-255, with sides that 32 divides."""

    def __init__(self, class_count: int, config: SsdConfig, pretrained: bool = False) -> None:
        super().__init__()
        self.config, self.row_length = config, 4 + class_count
        self.maps = (
            VggMaps(config.backbone, pretrained)
            if config.is_original
            else MobileMaps(
                config.backbone, config.last_stage_blocks, config.pyramid_channels, pretrained
            )
        )
        self.heads = nn.ModuleList()
        side = 3 if config.is_original else 1
        prior = [0.0] * 4 + [math.log(INITIAL_OBJECT_PROBABILITY)] * class_count
        for channels, level in zip(self.maps.channels, self.maps.levels, strict=True):
            head = nn.Conv2d(channels, len(level.sizes_wh) * self.row_length, side, 1, side // 2)
            nn.init.normal_(head.weight, std=0.01)
            head.bias = nn.Parameter(torch.tensor(prior * len(level.sizes_wh)))
            self.heads.append(head)

    def predict_rows(self, images_bgr: Tensor) -> Tensor:
        """Four offsets and C class logits for each anchor: B×A×(4+C)."""
        maps = self.maps(images_bgr)
        shape = (int(images_bgr.shape[0]), -1, self.row_length)
        rows = [
            head(x).permute(0, 2, 3, 1).reshape(shape)
            for head, x in zip(self.heads, maps, strict=True)
        ]
        return torch.cat(rows, 1)

    def forward(self, images_bgr: Tensor) -> SsdOutput:
        rows = self.predict_rows(images_bgr).float()
        height, width = (int(side) for side in images_bgr.shape[2:])
        anchors = make_anchors_cxcywh(height, width, self.maps.levels).to(rows.device)
        # A softmax has one logit to spare, so the background's is held at zero.
        logits = torch.cat([torch.zeros_like(rows[..., :1]), rows[..., 4:]], -1)
        return SsdOutput(logits, rows[..., :4], anchors)
