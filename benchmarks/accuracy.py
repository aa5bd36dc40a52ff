"""Score models on `val`, through `Pipeline`, with pycocotools and scikit-image as the judges."""

import argparse
import contextlib
import io
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from uw_perception.cli.options import add_pipeline_options, chosen_options
from uw_perception.common.arrays import Floats
from uw_perception.datasets.pairs import read_pairs
from uw_perception.datasets.reading import read_dataset
from uw_perception.frames.images import read_image_bgr
from uw_perception.pipeline import Pipeline

MIN_SCORE = 0.001


def _coco_box(image_id: int, category_id: int, box_xyxy: Floats) -> dict[str, Any]:
    x, y, width, height = map(float, (*box_xyxy[:2], *(box_xyxy[2:] - box_xyxy[:2])))
    ids = {"image_id": image_id, "category_id": category_id}
    return {**ids, "bbox": [x, y, width, height], "area": width * height, "iscrowd": 0}


def _precision_recall(judge: COCOeval, class_id: int, min_score: float) -> list[float]:
    """In percent, at IoU 0.5 and this confidence threshold."""
    any_size = judge.params.areaRng[0]
    images = [
        e for e in judge.evalImgs if e and (e["category_id"], e["aRng"]) == (class_id, any_size)
    ]
    hits = (
        np.concatenate([e["dtMatches"][0][np.array(e["dtScores"]) >= min_score] for e in images])
        > 0
    )
    counts = (len(hits), sum(len(e["gtIds"]) for e in images))
    return [round(100 * float(hits.sum()) / max(count, 1), 1) for count in counts]


def score_detection(pipeline: Pipeline, location: Path, enhancer: str) -> dict[str, Any]:
    dataset = read_dataset(location, "val")
    weak, truths, found = pipeline.with_options(min_score=MIN_SCORE), [], []
    for image_id, (path, item) in enumerate(dataset.images):
        image_bgr = read_image_bgr(path)
        boxes_xyxy = item.boxes_xyxy(image_bgr.shape[1::-1])
        class_ids = [dataset.classes.index(box.label) for box in item.boxes]
        truths += [
            _coco_box(image_id, c, box) for c, box in zip(class_ids, boxes_xyxy, strict=True)
        ]
        for box, score, label in weak.process(image_bgr, want_image=False).detections.rows():
            if label in dataset.classes:
                row = _coco_box(image_id, dataset.classes.index(label), np.array(box))
                found.append({**row, "score": score})

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {
            "info": {},
            "images": [{"id": i} for i in range(len(dataset.images))],
            "categories": [{"id": i} for i in range(len(dataset.classes))],
            "annotations": [{"id": i, **box} for i, box in enumerate(truths, 1)],
        }
        truth.createIndex()
        judge = COCOeval(truth, truth.loadRes(found), "bbox")
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
    by_class = judge.eval["precision"][0, :, :, 0, -1].mean(0)
    return {
        "data": f"{dataset.root.name} val, {len(dataset.images)} images",
        "method": f"pycocotools, through Pipeline, scores from {MIN_SCORE}",
        "enhancer": enhancer,
        "AP50": round(100 * judge.stats[1], 1),
        "AP": round(100 * judge.stats[0], 1),
        "AP50_by_class": dict(
            zip(dataset.classes, np.round(100 * by_class, 1).tolist(), strict=True)
        ),
        "precision_recall_by_class": {
            name: _precision_recall(judge, class_id, pipeline.min_scores[name])
            for class_id, name in enumerate(dataset.classes)
            if name in pipeline.classes
        },
    }


def score_enhancement(pipeline: Pipeline, root: Path) -> dict[str, Any]:
    psnr_db, ssim = [], []
    for raw, reference in read_pairs(root, "val"):
        enhanced = pipeline.process(raw, want_detections=False).enhanced_bgr
        psnr_db.append(peak_signal_noise_ratio(reference, enhanced))
        ssim.append(
            structural_similarity(
                reference,
                enhanced,
                channel_axis=2,
                gaussian_weights=True,
                use_sample_covariance=False,
            )
        )
    return {
        "data": f"{root.resolve().name} val, {len(ssim)} pairs",
        "method": "scikit-image, RGB at the stored size, mean per image; Gaussian SSIM (sigma 1.5)",
        "PSNR_dB": round(float(np.mean(psnr_db)), 2),
        "SSIM": round(float(np.mean(ssim)), 3),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_pipeline_options(parser)
    parser.add_argument("--labelled", type=Path, nargs="+", default=[], help="YOLO datasets")
    parser.add_argument("--pairs", type=Path, nargs="+", default=[], help="datasets of pairs")
    parser.add_argument(
        "--write-cards", action="store_true", help="put the scores in the models' cards"
    )
    a = parser.parse_args()
    options = chosen_options(a)
    with Pipeline.from_options(options) as pipeline:
        results = [
            (
                pipeline.detector,
                [score_detection(pipeline, location, options.enhancer) for location in a.labelled],
            ),
            (pipeline.enhancer, [score_enhancement(pipeline, root) for root in a.pairs]),
        ]
    for model, scores in results:
        for score in scores:
            print(json.dumps(score))
        if a.write_cards and model and scores:
            replace(model.card, scores=scores).write(model.folder)


if __name__ == "__main__":
    main()
