import numpy as np

from uw_perception.detect.detections import pairwise_iou


def share_found(boxes_xyxy, labels, true_xyxy, true_labels):
    """The share of the true boxes that have a box of their class at 0.5 IoU."""
    same_class = np.array(true_labels)[:, None] == np.array(labels, str)
    iou = pairwise_iou(np.asarray(true_xyxy), np.reshape(boxes_xyxy, (-1, 4)))
    return ((iou >= 0.5) & same_class).any(1).mean()
