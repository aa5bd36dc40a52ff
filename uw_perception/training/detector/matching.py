"""Which anchors answer for which object."""

from typing import NamedTuple

import torch
from torch import Tensor

from uw_perception.training.detector.anchors import decode_xyxy
from uw_perception.training.detector.ssd import SsdConfig, SsdOutput

BOXES_PER_OBJECT = 10
SCORE_POWER = 0.5
IOU_POWER = 6.0
# An object smaller than a cell may hold no centre, and would never be learnt.
MIN_REACH_PX = 12.0
MATCHING_IOU = 0.5


class Targets(NamedTuple):
    boxes_xyxy: Tensor  # B×N×4
    class_ids: Tensor  # B×N; from 1, with 0 in rows that only pad the batch
    unlabelled: Tensor  # B×C; True for a class that this image's dataset does not label
    ignored_xyxy: Tensor  # B×M×4; slivers of objects that the crop cut off


class Matches(NamedTuple):
    class_ids: Tensor  # B×A; 0 is background
    boxes_xyxy: Tensor  # B×A×4
    quality: Tensor  # B×A; the score that this anchor should give


def overlap(a_xyxy: Tensor, b_xyxy: Tensor) -> Tensor:
    """Intersection over union; the leading dimensions broadcast."""
    ax1, ay1, ax2, ay2 = a_xyxy.unbind(-1)
    bx1, by1, bx2, by2 = b_xyxy.unbind(-1)
    width = (torch.minimum(ax2, bx2) - torch.maximum(ax1, bx1)).clamp(min=0)
    height = (torch.minimum(ay2, by2) - torch.maximum(ay1, by1)).clamp(min=0)
    shared = width * height
    return shared / ((ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - shared + 1e-9)


def centres_inside(anchors_cxcywh: Tensor, boxes_xyxy: Tensor, min_side: float = 0.0) -> Tensor:
    """B×N×A, with each box first grown to `min_side`."""
    low, high = boxes_xyxy[..., None, :2], boxes_xyxy[..., None, 2:]
    reach = (high - low).clamp(min=min_side) / 2
    return ((anchors_cxcywh[:, :2] - (low + high) / 2).abs() < reach).all(-1)


@torch.no_grad()
def match(config: SsdConfig, output: SsdOutput, targets: Targets) -> Matches:
    return (match_by_overlap if config.is_original else match_by_task)(output, targets)


def match_by_overlap(output: SsdOutput, targets: Targets) -> Matches:
    """The first SSD's rule: IoU over 0.5, and for each object its best anchor."""
    anchors_xyxy = decode_xyxy(torch.zeros_like(output.offsets[0]), output.anchors_cxcywh)
    iou = overlap(targets.boxes_xyxy[:, :, None], anchors_xyxy) * (targets.class_ids > 0)[..., None]
    is_best = torch.zeros_like(iou).scatter_(-1, iou.argmax(-1, keepdim=True), 1.0) * (iou > 0)
    fit, owner = (iou + is_best).max(1)
    return _owned(targets, owner, (fit > MATCHING_IOU).float())


def _owned(targets: Targets, owner: Tensor, quality: Tensor) -> Matches:
    class_ids = targets.class_ids.gather(1, owner) * (quality > 0)
    return Matches(
        class_ids, targets.boxes_xyxy.gather(1, owner[..., None].expand(-1, -1, 4)), quality
    )


def match_by_task(output: SsdOutput, targets: Targets) -> Matches:
    """Task-aligned matching (Feng et al., ICCV 2021): the boxes that already do best."""
    anchors = output.anchors_cxcywh
    box_count = len(anchors)
    iou = overlap(targets.boxes_xyxy[:, :, None], decode_xyxy(output.offsets, anchors)[:, None])
    class_rows = targets.class_ids[..., None].expand(-1, -1, box_count)
    scores = output.logits.softmax(-1).transpose(1, 2).gather(1, class_rows)
    near = centres_inside(anchors, targets.boxes_xyxy, MIN_REACH_PX)
    fit = scores**SCORE_POWER * iou**IOU_POWER * (near & (class_rows > 0))

    best = fit.topk(min(BOXES_PER_OBJECT, box_count), -1).indices
    claimed = torch.zeros_like(near).scatter_(-1, best, True) & (fit > 0)
    owner = (iou * claimed).argmax(1)
    claimed &= owner[:, None] == torch.arange(fit.shape[1], device=fit.device)[:, None]

    fit = fit * claimed
    best_iou = (iou * claimed).amax(-1, keepdim=True)
    quality = (fit / (fit.amax(-1, keepdim=True) + 1e-30) * best_iou).amax(1)
    return _owned(targets, owner, quality)
