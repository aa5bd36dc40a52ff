"""The graphs that a model folder holds: uint8 frames in, ready results out."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from uw_perception.detect.detections import CANDIDATE_COUNT
from uw_perception.detect.letterbox import PAD_LEVEL
from uw_perception.training.detector.anchors import (
    decode_xyxy,
    make_anchors_cxcywh,
    offsets_as_line,
)
from uw_perception.training.detector.folding import fold
from uw_perception.training.detector.ssd import Ssd
from uw_perception.training.enhancer.correction import apply_correction


def _planes(frame_bgr: Tensor) -> Tensor:
    # TensorRT takes uint8 only at the graph's edge, so the cast comes before the transpose.
    return frame_bgr.float().permute(0, 3, 1, 2)


def _pixels(planes_unit: Tensor) -> Tensor:
    # The cast truncates, so half a level makes it round.
    return (planes_unit * 255 + 0.5).permute(0, 2, 3, 1).to(torch.uint8)


class ApplyGraph(nn.Module):
    def forward(self, frame_bgr: Tensor, correction: Tensor) -> Tensor:
        return _pixels(apply_correction(_planes(frame_bgr) / 255, correction))


class PictureGraph(nn.Module):
    """An image-to-image network, less any depth that it gives."""

    def __init__(self, net: nn.Module) -> None:
        super().__init__()
        self.net = net

    def forward(self, picture: Tensor) -> Tensor:
        return _pixels(self.net(_planes(picture) / 255)[:, :3].clamp(0, 1))


def _top_candidates(net: Ssd, images_bgr: Tensor) -> Tensor:
    """A fixed number of rows: NMS in the graph would rule out CUDA graphs."""
    output = net(images_bgr)
    boxes_xyxy = decode_xyxy(output.offsets[0], output.anchors_cxcywh)
    scores = output.logits[0].softmax(-1)[:, 1:]
    class_count = int(scores.shape[1])
    best_scores, best = scores.flatten().topk(CANDIDATE_COUNT)
    rows = torch.div(best, class_count, rounding_mode="trunc")
    class_ids = (best - rows * class_count).float()
    return torch.cat([boxes_xyxy[rows], best_scores[:, None], class_ids[:, None]], 1)[None]


class CpuDetectGraph(nn.Module):
    """Takes a letterboxed frame, and gives the rows that `score_logits` takes.

    Few of them need corners and scores, which here would cost a tenth of the network's time.
    """

    def __init__(self, net: Ssd) -> None:
        super().__init__()
        self.net = fold(net)

    def forward(self, frame_bgr: Tensor) -> Tensor:
        rows = self.net.predict_rows(_planes(frame_bgr))
        defaults = make_anchors_cxcywh(
            int(frame_bgr.shape[1]), int(frame_bgr.shape[2]), self.net.maps.levels
        )
        scales, origins = offsets_as_line(defaults)
        logits = (0, self.net.row_length - 4)
        return rows * functional.pad(scales, logits, value=1.0) + functional.pad(origins, logits)


class GpuDetectGraph(nn.Module):
    """Letterboxes a frame of any size and runs the network in FP16; coordinates stay in FP32."""

    def __init__(self, net: Ssd, input_wh: tuple[int, int]) -> None:
        super().__init__()
        self.net = fold(net).half()
        self.input_wh = input_wh

    def forward(self, frame_bgr: Tensor, placement: Tensor) -> Tensor:
        """`placement` is the content's width and height in the input, and 1 if it is transposed."""
        width, height = self.input_wh
        across = (torch.arange(width)[None, None, :, None] + 0.5) / placement[0] * 2 - 1
        down = (torch.arange(height)[None, :, None, None] + 0.5) / placement[1] * 2 - 1
        across_share = torch.stack([1 - placement[2], placement[2]])
        grid = across * across_share + down * (1 - across_share)
        sampled = functional.grid_sample(
            _planes(frame_bgr), grid, padding_mode="border", align_corners=False
        )
        inside = ((across < 1).float() * (down < 1).float()).reshape(1, 1, height, width)
        letterboxed = (sampled - PAD_LEVEL) * inside + PAD_LEVEL
        return _top_candidates(self.net, letterboxed.half())
