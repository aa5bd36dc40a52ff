"""What the detector learns from, and what it teaches an enhancer."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import complete_box_iou_loss

from uw_perception.training.detector.anchors import decode_xyxy, encode_offsets
from uw_perception.training.detector.matching import Matches, Targets, centres_inside, match
from uw_perception.training.detector.ssd import SsdConfig, SsdOutput

IOU_WEIGHT = 5.0
OFFSET_WEIGHT = 0.25
NEGATIVES_PER_POSITIVE = 3


def detector_loss(config: SsdConfig, output: SsdOutput, targets: Targets) -> Tensor:
    loss = multibox_loss if config.is_original else quality_loss
    return loss(output, targets, match(config, output, targets))


def quality_loss(output: SsdOutput, targets: Targets, matches: Matches) -> Tensor:
    """Cross-entropy against each box's quality, plus CIoU and L1 on the matched boxes."""
    offsets, boxes_xyxy, anchors = _matched(output, matches)
    misfit = IOU_WEIGHT * complete_box_iou_loss(decode_xyxy(offsets, anchors), boxes_xyxy)
    misfit += OFFSET_WEIGHT * (offsets - encode_offsets(boxes_xyxy, anchors)).abs().sum(-1)
    total: Tensor = (misfit * matches.quality[matches.class_ids > 0]).sum()
    return (total + _entropy(output, targets, matches).sum()) / matches.quality.sum().clamp(min=1)


def multibox_loss(output: SsdOutput, targets: Targets, matches: Matches) -> Tensor:
    """The first SSD's: the objects' boxes, and three times as many of the hardest others."""
    background = _entropy(output, targets, matches)[matches.class_ids == 0]
    count = max(int(matches.class_ids.count_nonzero()), 1)
    hardest = background.topk(min(NEGATIVES_PER_POSITIVE * count, len(background))).values
    return object_focused_loss(output, matches) + hardest.sum() / count


def patch_loss(output: SsdOutput, matches: Matches) -> Tensor:
    """Eq. 12 of HybridDetectionGAN: cross-entropy over all boxes, smooth L1 over the objects'."""
    entropy = functional.cross_entropy(output.logits.flatten(0, 1), matches.class_ids.flatten())
    return entropy + _location_loss(output, matches)


def object_focused_loss(output: SsdOutput, matches: Matches) -> Tensor:
    """Eq. 15 of HybridDetectionGAN: cross-entropy and smooth L1, over object boxes alone."""
    is_object = matches.class_ids > 0
    entropy = functional.cross_entropy(
        output.logits[is_object], matches.class_ids[is_object], reduction="sum"
    )
    return entropy / is_object.sum().clamp(min=1) + _location_loss(output, matches)


def _location_loss(output: SsdOutput, matches: Matches) -> Tensor:
    offsets, boxes_xyxy, anchors = _matched(output, matches)
    wanted = encode_offsets(boxes_xyxy, anchors)
    return functional.smooth_l1_loss(offsets, wanted, reduction="sum") / max(len(offsets), 1)


def _entropy(output: SsdOutput, targets: Targets, matches: Matches) -> Tensor:
    log_p = output.logits.log_softmax(-1)
    # Where a dataset leaves a class unlabelled, "no label" means background *or* that class.
    may_be_unmarked = functional.pad(targets.unlabelled, (1, 0), value=True)[:, None]
    log_unmarked = log_p.masked_fill(~may_be_unmarked, -torch.inf).logsumexp(-1)
    log_class = log_p.gather(-1, matches.class_ids[..., None])[..., 0]
    ignored = centres_inside(output.anchors_cxcywh, targets.ignored_xyxy).any(1)
    counted = (matches.class_ids > 0) | ~ignored
    return -(matches.quality * log_class + (1 - matches.quality) * log_unmarked) * counted


def _matched(output: SsdOutput, matches: Matches) -> tuple[Tensor, Tensor, Tensor]:
    """Predicted offsets, true boxes and anchors, for the boxes that have an object."""
    image, box = torch.nonzero(matches.class_ids, as_tuple=True)
    return output.offsets[image, box], matches.boxes_xyxy[image, box], output.anchors_cxcywh[box]
