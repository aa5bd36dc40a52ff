"""Each measure once: its key, its heading, its method, and where a result holds it."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from uw_perception.evaluation.detection.pictures import LOWEST_SCORE
from uw_perception.evaluation.metrics.bootstrap import RESAMPLES
from uw_perception.evaluation.replay.measuring import SCENE_S
from uw_perception.evaluation.results.schema import VariantResult


@dataclass(frozen=True)
class Measure:
    """One number of a variant. `read` gives NaN where it was not measured."""

    key: str
    heading: str
    decimals: int
    method: str
    read: Callable[[VariantResult], float]
    headline: bool = True  # is in the overview
    compared: bool = False  # gets a confidence interval against raw frames

    def text(self, variant: VariantResult) -> str:
        return f"{self.read(variant):.{self.decimals}f}"


def _quality(
    key: str,
    heading: str,
    decimals: int,
    method: str,
    headline: bool = False,
    compared: bool = False,
) -> Measure:
    return Measure(key, heading, decimals, method, lambda v: v.quality[key], headline, compared)


# fmt: off
QUALITY = (
    _quality("mse", "MSE", 1, "RGB, 0-255, at the frame's own size"),
    _quality(
        "psnr", "PSNR dB", 2, "RGB, mean of each image's PSNR; an exact match counts as 100 dB",
        headline=True, compared=True,
    ),
    _quality(
        "psnr_pooled", "Pooled PSNR dB", 2, "RGB, PSNR of the mean MSE, as in the UIEB paper"
    ),
    _quality(
        "ssim", "SSIM", 3, "11×11 Gaussian window (sigma 1.5), mean of R, G and B, valid positions",
        headline=True, compared=True,
    ),
    _quality(
        "pcqi", "PCQI", 3,
        "BT.601 grey, 11×11 Gaussian window (sigma 1.5), C = 3, against the reference",
        compared=True,
    ),
    _quality(
        "uiqm", "UIQM", 2,
        "0-255 RGB at the frame's own size, 10×10 blocks, no PLIP; typically 1 to 3.5",
        headline=True, compared=True,
    ),
    _quality(
        "uicm", "UICM", 3,
        "UIQM's colourfulness: means trimmed by 10% at each end, variance of all pixels",
    ),
    _quality(
        "uism", "UISM", 3, "UIQM's sharpness: Sobel magnitude times the channel, luma weights"
    ),
    _quality("uiconm", "UIConM", 3, "UIQM's contrast: block extremes over all three channels"),
    _quality(
        "uciqe", "UCIQE", 3,
        "the 0.6 scale of the UIEB paper: 8-bit Lab over 255, with a and b left offset",
        headline=True, compared=True,
    ),
)
MEASURES = {each.key: each for each in (
    Measure(
        "voc_ap50", "VOC AP50", 1,
        f"Pascal VOC at IoU 0.5, area under all points, scores from {LOWEST_SCORE}",
        lambda v: v.detection.voc_ap50 if v.detection else math.nan, compared=True,
    ),
    Measure(
        "coco_ap", "COCO AP", 1,
        "COCO, 101 recalls, IoU 0.5 to 0.95; small is under 32² and large over 96² pixels",
        lambda v: v.detection.coco_ap if v.detection else math.nan,
    ),
    *QUALITY,
    Measure(
        "flicker_levels", "Flicker, levels", 3,
        "mean distance of a frame's mean colour from halfway between its neighbours'",
        lambda v: v.stream.flicker_levels if v.stream else math.nan, headline=False,
    ),
    Measure(
        "detections", "Found per frame", 1, "the detections that the node would publish",
        lambda v: v.detections_per_frame, compared=True,
    ),
    Measure(
        "latency_ms", "p95 ms", 1,
        "replayed: decoding and the pipeline, with no transport; recorded: from the frame's stamp "
        "to the answer's recording, or from the frame's recording if the clocks differ",
        lambda v: v.latency_ms["total"].p95 if v.latency_ms else math.nan,
    ),
    Measure(
        "dropped", "Dropped %", 1,
        "replayed times against the stamps, newest frame first; recorded: no answer",
        lambda v: v.stream.dropped_percent if v.stream else math.nan,
    ),
)}
# fmt: on
AP50, PSNR, POOLED_PSNR = MEASURES["voc_ap50"], MEASURES["psnr"], MEASURES["psnr_pooled"]
UIQM, FLICKER, LATENCY = MEASURES["uiqm"], MEASURES["flicker_levels"], MEASURES["latency_ms"]
STAGES = ("decode", "load", "predict", "apply", "detect", "select", "track", "total")
METHODS = {
    **{key: each.method for key, each in MEASURES.items()},
    "false_positives": "Hoiem et al.: among as many top detections as the class has objects",
    "confusion": "rows are labels and columns detections, at IoU 0.5; the last of each is 'none'",
    "counts": "distinct tracks; an animal that leaves the view and comes back counts again",
    "versus_raw": f"paired bootstrap, {RESAMPLES} draws of images or of {SCENE_S:g} s of a stream; "
    "95% percentile intervals, widened for the number of enhancers (Bonferroni)",
}
