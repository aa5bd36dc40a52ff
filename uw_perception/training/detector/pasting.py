"""Objects carried into other scenes, so that the detector cannot know them by their seabed."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from uw_perception.arrays import Flags, Floats, Pixels
from uw_perception.detect.detections import pairwise_iou
from uw_perception.training.detector.crops import Crop, Scene

MOST_PATCHES = 5
# Bare seabed is pasted too, or the seam would give the objects away.
DECOY_SHARE = 0.25
# Of the box's side, on each side; the patch fades out across it.
MARGIN_SHARE = 0.25
SIDE_RANGE_PX = (10, 110)
ZOOM_RANGE = (0.7, 1.3)


def _with_margin(boxes_xyxy: Floats) -> Floats:
    margins = MARGIN_SHARE * (boxes_xyxy[..., 2:] - boxes_xyxy[..., :2])
    grown_xyxy: Floats = boxes_xyxy + np.concatenate([-margins, margins], -1)
    return grown_xyxy


def _free(patches_xyxy: Floats, scene: Scene, own_boxes: int = 0) -> Flags:
    """Whether each lies wholly in the frame, and touches no box but its own."""
    taken_xyxy = np.vstack([scene.boxes_xyxy, scene.ignored_xyxy])
    inside = (patches_xyxy >= 0) & (patches_xyxy <= scene.image_bgr.shape[1::-1] * 2)
    return np.asarray(
        inside.all(1) & ((pairwise_iou(patches_xyxy, taken_xyxy) > 0).sum(1) <= own_boxes)
    )


def _blend(patch_bgr: Pixels, place_bgr: Pixels) -> None:
    """In place. The patch takes on the colour and contrast of the water that it lands in."""
    rim_share = MARGIN_SHARE / (1 + 2 * MARGIN_SHARE)
    down, across = (
        np.interp(np.linspace(0, 1, n), (0, rim_share, 1 - rim_share, 1), (0, 1, 1, 0))
        for n in patch_bgr.shape[:2]
    )
    opacity = np.outer(down, across).astype(np.float32)
    rim = (opacity < 1).astype(np.uint8)
    (mean, deviation), (old_mean, old_deviation) = (
        np.squeeze(cv2.meanStdDev(each, mask=rim)) for each in (place_bgr, patch_bgr)
    )
    # Without this, an object from murky water could not be seen on a sharp seabed.
    gains = (((deviation + 1) / (old_deviation + 1)) ** 0.8).clip(0.8, 4)
    matrix = np.column_stack([np.diag(gains), mean - gains * old_mean])
    recoloured_bgr = cv2.transform(patch_bgr, matrix)
    place_bgr[:] = cv2.blendLinear(recoloured_bgr, place_bgr, opacity, 1 - opacity)


class Paster:
    def __init__(self, scenes: Sequence[Scene]) -> None:
        self._objects: list[tuple[Scene, Floats, int]] = []
        for scene in scenes:
            sides = scene.boxes_xyxy[:, 2:] - scene.boxes_xyxy[:, :2]
            fits = (sides.min(1) >= SIDE_RANGE_PX[0]) & (sides.max(1) <= SIDE_RANGE_PX[1])
            patches_xyxy = _with_margin(scene.boxes_xyxy)
            for i in np.flatnonzero(fits & _free(patches_xyxy, scene, own_boxes=1)):
                self._objects.append((scene, patches_xyxy[i], scene.class_ids[i]))
        class_ids = np.array([class_id for *_, class_id in self._objects], np.int64)
        self._cumulative = np.cumsum(np.bincount(class_ids)[class_ids] ** -0.8)

    def paste(self, crop: Crop, rng: np.random.Generator) -> Crop:
        """The same crop, of a copy of its scene that has more objects in view."""
        if not self._objects:
            return crop
        scene = replace(crop.scene, image_bgr=crop.scene.image_bgr.copy())
        for centre in crop.to_scene(rng.random((rng.integers(MOST_PATCHES) + 1, 2)) * crop.side_px):
            index = np.searchsorted(self._cumulative, rng.uniform(0, self._cumulative[-1]))
            source, patch_xyxy, class_id = self._objects[index]
            if is_decoy := rng.random() < DECOY_SHARE:
                patch_xyxy = patch_xyxy + np.tile(rng.normal(0, 80, 2), 2)
                if not _free(patch_xyxy[None], source)[0] or source.unlabelled.any():
                    continue
            size_wh = patch_xyxy[2:] - patch_xyxy[:2]
            new_wh = np.rint(size_wh * rng.uniform(*ZOOM_RANGE))
            low = np.rint(centre - new_wh / 2)
            placed_xyxy = np.concatenate([low, low + new_wh])
            if not _free(placed_xyxy[None], scene)[0]:
                continue
            zoom = new_wh / size_wh
            matrix = np.column_stack([np.diag(zoom), (0.5 - patch_xyxy[:2]) * zoom - 0.5])
            x1, y1, x2, y2 = placed_xyxy.astype(int).tolist()
            patch_bgr = cv2.warpAffine(
                source.image_bgr, matrix, (x2 - x1, y2 - y1), borderMode=cv2.BORDER_REPLICATE
            )
            _blend(patch_bgr, scene.image_bgr[y1:y2, x1:x2])
            if not is_decoy:
                margins = new_wh * MARGIN_SHARE / (1 + 2 * MARGIN_SHARE)
                box_xyxy = placed_xyxy + np.concatenate([margins, -margins])
                scene = replace(
                    scene,
                    boxes_xyxy=np.vstack([scene.boxes_xyxy, box_xyxy]),
                    class_ids=np.append(scene.class_ids, class_id),
                )
        return replace(crop, scene=scene)
