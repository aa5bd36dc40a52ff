"""How an enhancer copes with lamps, with the colour of the water, and with a colour chart."""

import argparse
import json
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from colour_chart import colour_error
from skimage.color import rgb2lab
from support.waters import Water, degrade

from uw_perception.common.arrays import Pixels
from uw_perception.datasets.pairs import read_pairs
from uw_perception.frames.images import list_images, read_image_bgr
from uw_perception.pipeline import Pipeline

BLUE = Water((0.08, 0.16, 0.6), (0.2, 0.2, 0.2), (0.45, 0.22, 0.02), 0.0, 0.0, 1.0, 20_000)
GREEN = Water((0.4, 0.15, 0.55), (0.25, 0.25, 0.25), (0.10, 0.36, 0.04), 0.0, 0.0, 1.0, 20_000)
Enhance = Callable[[Pixels], Pixels]


def spread_stops(image_bgr: Pixels) -> float:
    """From the 10th to the 90th percentile of the grey picture at 64×36, blurred with σ 4."""
    grey = cv2.cvtColor(image_bgr, cv2.COLOR_BGR2GRAY).astype(np.float32)
    small = cv2.resize(grey, (64, 36), interpolation=cv2.INTER_AREA)
    low, high = np.percentile(cv2.GaussianBlur(small, (0, 0), 4), (10, 90))
    return float(np.log2((high + 1) / (low + 1)))


def spread_share(enhance: Enhance, frames_bgr: Sequence[Pixels]) -> float:
    after = sum(spread_stops(enhance(frame_bgr)) for frame_bgr in frames_bgr)
    return after / sum(map(spread_stops, frames_bgr))


def lab_distance(enhance: Enhance, scenes_bgr: Sequence[Pixels]) -> float:
    """The mean over pixels, at a quarter of the size so that the camera's noise does not count."""
    distances = []
    for seed, scene_bgr in enumerate(scenes_bgr):
        results = (
            enhance(degrade(scene_bgr, w, np.random.default_rng(seed))) for w in (BLUE, GREEN)
        )
        blue, green = (
            rgb2lab(cv2.resize(each, None, None, 0.25, 0.25, cv2.INTER_AREA)[..., ::-1])
            for each in results
        )
        distances.append(np.linalg.norm(blue - green, axis=2).mean())
    return float(np.mean(distances))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="with oceandark, uieb and colorcheck7")
    parser.add_argument("--enhancers", nargs="+", default=["none", "clahe", "default"])
    a = parser.parse_args()
    lamp_lit = [read_image_bgr(path) for path in list_images(a.data / "oceandark")]
    scenes = [reference for _, reference in read_pairs(a.data / "uieb", "val")]
    charts = {path.stem: read_image_bgr(path) for path in list_images(a.data / "colorcheck7")}
    for name in a.enhancers:
        with Pipeline(name, None, "cpu") as pipeline:

            def enhance(image_bgr: Pixels, pipeline: Pipeline = pipeline) -> Pixels:
                return pipeline.process(image_bgr).enhanced_bgr

            row = {
                "spread_share": spread_share(enhance, lamp_lit),
                "lab_distance": lab_distance(enhance, scenes),
                "ciede2000": np.mean([colour_error(k, enhance(v)) for k, v in charts.items()]),
            }
        print(name, json.dumps({key: round(float(value), 2) for key, value in row.items()}))


if __name__ == "__main__":
    main()
