"""The graphs that a model folder holds: uint8 frames in, ready results out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from uw_perception.enhance.correction import split_corrections
from uw_perception.training.detector.anchors import make_anchors_cxcywh, offsets_as_line
from uw_perception.training.detector.folding import fold
from uw_perception.training.detector.ssd import Ssd
from uw_perception.training.enhancer.correction import apply_tone_curve


def _planes(frame_bgr: Tensor) -> Tensor:
    # TensorRT takes uint8 only at the graph's edge, so the cast comes before the transpose.
    return frame_bgr.float().permute(0, 3, 1, 2)


def _levels(values_unit: Tensor) -> Tensor:
    # The cast truncates, so half a level makes it round.
    return (values_unit * 255 + 0.5).to(torch.uint8)


class ApplyGraph(nn.Module):
    """`apply_correction` a channel at a time. With no transposes, TensorRT makes one pass of it."""

    def forward(self, frame_bgr: Tensor, correction: Tensor) -> Tensor:
        matrices, curves, maps = split_corrections(correction)
        maps = functional.interpolate(maps, frame_bgr.shape[1:3], mode="bilinear")
        frame_unit, planes = frame_bgr.float() / 255, []
        for c in range(3):
            mixed = sum(matrices[0, c, k] * frame_unit[..., k] for k in range(3))
            planes.append(apply_tone_curve(mixed * maps[:, c] + maps[:, 3 + c], *curves[0, c]))
        return _levels(torch.stack(planes, -1))


class PictureGraph(nn.Module):
    """An image-to-image network, less any depth that it gives."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, picture: Tensor) -> Tensor:
        return _levels(self.net(_planes(picture) / 255)[:, :3].clamp(0, 1).permute(0, 2, 3, 1))


class DetectGraph(nn.Module):
    """Takes a letterboxed frame, and gives the rows that `score_logits` takes.

    Few of them need corners and scores, which here would cost a tenth of the network's time.
    """

    def __init__(self, net: Ssd, dtype: torch.dtype = torch.float32) -> None:
        """`dtype` is the network's; coordinates are always in FP32."""
        super().__init__()
        self.net, self.dtype = fold(net).to(dtype), dtype

    def forward(self, frame_bgr: Tensor) -> Tensor:
        rows = self.net.predict_rows(_planes(frame_bgr).to(self.dtype)).float()
        defaults = make_anchors_cxcywh(
            int(frame_bgr.shape[1]), int(frame_bgr.shape[2]), self.net.maps.levels
        )
        scales, origins = offsets_as_line(defaults)
        logits = (0, self.net.row_length - 4)
        return rows * functional.pad(scales, logits, value=1.0) + functional.pad(origins, logits)
