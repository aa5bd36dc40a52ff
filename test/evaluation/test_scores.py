import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from uw_perception.detect.detections import Detections
from uw_perception.evaluation.detection.matching import GroundTruth, Matcher
from uw_perception.evaluation.detection.scores import DetectionScores
from uw_perception.evaluation.metrics.bootstrap import PairedBootstrap
from uw_perception.evaluation.metrics.streams import count_drops, elapsed_s, flicker_levels

CLASSES = ["a", "b", "c"]
MATCHER = Matcher(CLASSES, [("A", "b")], dict.fromkeys(CLASSES, 0.3))


def match(true_rows, found_rows):
    """Rows are x, y, width, height and class, then whether it is a crowd, or the score."""
    true, found = (np.float32(rows).reshape(-1, 6) for rows in (true_rows, found_rows))
    found = found[np.argsort(-found[:, 5], kind="stable")]
    true_xyxy, found_xyxy = (np.hstack([r[:, :2], r[:, :2] + r[:, 2:4]]) for r in (true, found))
    detections = Detections(found_xyxy, found[:, 5], [CLASSES[int(i)] for i in found[:, 4]])
    return MATCHER.match(detections, GroundTruth(true_xyxy, true[:, 4].astype(int), true[:, 5] > 0))


def random_frame(rng):
    count, stray = rng.integers(0, 9), rng.choice([2, 2, 2, 340])
    boxes = rng.integers(8, 170, (count + stray, 4))
    true = np.column_stack([boxes, rng.integers(0, 3, len(boxes)), rng.random(len(boxes)) < 0.1])
    found = np.vstack([true, true[:count]]).astype(float)
    found[:, :4] += rng.normal(0, 3, (len(found), 4)).clip(-7, 7)
    found[:, 5] = rng.integers(1, 50, len(found)) / 64
    return true[:count], found[rng.random(len(found)) < 0.85]


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_coco_ap_agrees_with_pycocotools(seed):
    rng = np.random.default_rng(seed)
    frames = [random_frame(rng) for _ in range(8)]
    truths, found = (
        [
            {
                "image_id": i,
                "bbox": list(r[:4]),
                "area": r[2] * r[3],
                "category_id": int(r[4]),
                key: r[5],
            }
            for i, frame in enumerate(frames)
            for r in frame[side]
        ]
        for side, key in enumerate(("iscrowd", "score"))
    )
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": i} for i in range(len(frames))],
        "categories": [{"id": i} for i in range(3)],
        "annotations": [{"id": i, **item} for i, item in enumerate(truths, 1)],
    }
    coco.createIndex()
    judge = COCOeval(coco, coco.loadRes(found), "bbox")
    judge.evaluate()
    judge.accumulate()
    judge.summarize()
    ours = DetectionScores(CLASSES, [match(*frame) for frame in frames]).summary()
    keys = ["", "50", "75", "_small", "_medium", "_large"]
    expected = np.where(judge.stats[:6] < 0, np.nan, 100 * judge.stats[:6])
    assert [getattr(ours, f"coco_ap{key}") for key in keys] == pytest.approx(
        expected, abs=1e-6, nan_ok=True
    )


def test_voc_ap_and_the_best_threshold_worked_by_hand():
    true = [[x, 0, 10, 10, 0, 0] for x in (0, 20, 40, 60)]
    # Hit, double, hit, hit: precision 1, then 3/4 at the second and third of four objects.
    found = [[x, 0, 10, 10, 0, score] for x, score in ((0, 0.9), (1, 0.8), (20, 0.7), (40, 0.5))]
    scores = DetectionScores(CLASSES, [match(true, [*found, [90, 0, 5, 5, 0, 0.1]])]).summary()
    assert scores.voc_ap50 == pytest.approx(100 * (1 + 0.75 + 0.75) / 4)
    best = {"min_score": 0.5, "f1": 0.75, "precision": 0.75, "recall": 0.75}
    assert vars(scores.classes["a"].best_threshold) == best


def test_each_kind_of_false_positive_and_the_confusion_matrix():
    true = [
        [x, 0, 10, 10, c, 0] for x, c in zip(range(0, 140, 20), (0, 1, 2, 0, 0, 0, 0), strict=True)
    ]
    found = [[x, 0, 10, 10, 0, 0.9] for x in (6, 20, 40, 500, 60)]
    crowd, inside = [200, 0, 90, 90, 0, 1], [210, 10, 10, 10, 0, 0.95]
    scores = DetectionScores(CLASSES, [match([*true, crowd], [*found, inside])]).summary()
    assert scores.classes["a"].false_positives == dict.fromkeys(
        ("localisation", "similar_class", "other_class", "background"), 1
    )
    assert scores.confusion == [[1, 0, 0, 4], [1, 0, 0, 0], [1, 0, 0, 0], [2, 0, 0, 0]]


@given(st.lists(st.integers(0, 3), min_size=4, max_size=4))
def test_a_frames_weight_is_the_same_as_repeating_it(weights):
    rng = np.random.default_rng(1)
    frames = [random_frame(rng) for _ in range(5)]
    for _, found in frames:
        found[:, 5] = rng.random(len(found))
    matches, weights = [match(*frame) for frame in frames], [*weights, 1]
    repeated = [m for m, times in zip(matches, weights, strict=True) for _ in range(times)]
    assert DetectionScores(CLASSES, matches).voc_map50(np.array(weights, float)) == pytest.approx(
        DetectionScores(CLASSES, repeated).summary().voc_ap50, nan_ok=True
    )


def interval(gains, groups, comparisons=1):
    return PairedBootstrap(lambda w: [np.average(gains, weights=w), 0], groups).interval(
        0, 1, comparisons
    )


def test_the_interval_is_that_of_theory_and_widens_for_repeats_and_many_tries():
    gains, ids = np.tile([-1.0, 1.4], 200), np.arange(400)
    alone = interval(gains, ids)
    reach = 1.96 * 1.2 / 20
    assert (alone.low, alone.high) == pytest.approx((0.2 - reach, 0.2 + reach), abs=0.015)
    assert alone.finding == "higher"
    assert interval(gains, ids, comparisons=10).low < alone.low - 0.03
    assert interval(np.sort(gains), ids // 20).finding == "unclear"
    assert interval(gains + 9, ids // 100).finding == "unclear"


@pytest.mark.parametrize(("duration_s", "dropped"), [(0.09, 0), (0.201, 49), (0.401, 74)])
def test_drops_at_10_hz(duration_s, dropped):
    assert count_drops(np.arange(100) / 10, np.full(100, duration_s)) == dropped


def test_flicker_ignores_drift_and_jumps_in_time():
    times_s = np.array([0, 0.1, 0.2, 0.3, 0, 0.1])
    means = np.array([10.0, 20, 30, 48, 99, 99])[:, None].repeat(3, 1)
    expected = [np.nan, 0, 4, np.nan, np.nan, np.nan]
    assert flicker_levels(means, times_s) == pytest.approx(expected, nan_ok=True)
    assert elapsed_s(times_s) == pytest.approx(np.arange(6) / 10)
