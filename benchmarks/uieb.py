"""The UIEB paper's tables on the data at hand, with our enhancer, colour error and mAP added."""

import argparse
import statistics
import time
from functools import cache, partial
from pathlib import Path

import cv2
import numpy as np
import yaml
from colour_chart import CORNERS_XY, colour_error
from studies import (
    LabelledVal,
    Row,
    add_training_sizes,
    contact_sheet,
    enhance_all,
    made,
    parse_study,
    quality,
    remembered,
    retrained,
    starting_detector,
    table,
)

from uw_perception.datasets.pairs import read_pairs
from uw_perception.datasets.reading import read_dataset
from uw_perception.enhance import classical
from uw_perception.evaluation import metrics
from uw_perception.evaluation.detection.scores import DetectionScores
from uw_perception.frames.images import list_images, read_image_bgr
from uw_perception.pipeline import Pipeline

METHODS = ("none", *classical.NAMES, "waternet", "default")
BASELINES = ("water-cyclegan", "dense-gan", "mscnn")
SIZES_WH = ((500, 500), (640, 480), (1280, 720), (1920, 1080))
DETECTOR_IMAGE_STRIDE = 7


def _baseline(a: argparse.Namespace, name: str) -> Path:
    train, rgbd = a.data / "uieb" / "train", a.data / "rgbd"
    in_air = (rgbd / "kitchen", rgbd / "middlebury") if name == "mscnn" else (train / "reference",)
    return made(
        a.out / name, "train", "gan", "--in-air", *in_air, "--footage", train / "raw",
        "--config", "small", name, "side_px=64", "--steps", a.gan_steps,
    )  # fmt: skip


def _challenging(a: argparse.Namespace) -> list[np.ndarray]:
    return [read_image_bgr(path) for path in list_images(a.data / "uieb" / "challenging")]


def pictures(a: argparse.Namespace, name: str) -> Row:
    enhancer = _baseline(a, name) if name in BASELINES else name
    raw, references = zip(*read_pairs(a.data / "uieb", "val"), strict=True)
    row = quality(enhance_all(enhancer, raw), references)
    if name in ("none", *classical.NAMES):
        # These learn nothing, so like the paper's Table II they are scored on every pair.
        more_raw, more = zip(*read_pairs(a.data / "uieb", "train"), strict=True)
        errors = list(map(metrics.mse, more, enhance_all(enhancer, more_raw)))
        row["all_pooled"] = metrics.psnr_of_mse(np.mean(errors + [row["mse"]] * len(raw)))
    hard = enhance_all(enhancer, _challenging(a))
    row |= {f"challenging_{key}": value for key, value in quality(hard).items()}
    contact_sheet({name: hard[::8]}, a.out / "scores" / f"{name}.png")
    charts = enhance_all(
        enhancer, (read_image_bgr(a.data / "colorcheck7" / f"{n}.jpg") for n in CORNERS_XY)
    )
    return row | {"ciede2000": statistics.fmean(map(colour_error, CORNERS_XY, charts))}


def detection(a: argparse.Namespace) -> dict[str, Row]:
    duo, subset = a.data / "duo", a.out / "subset"
    start = starting_detector(a)
    dataset, val = read_dataset(duo, "train"), LabelledVal(duo)
    subset.mkdir(parents=True, exist_ok=True)
    paths = [f"{path}\n" for path, _ in dataset.images[::DETECTOR_IMAGE_STRIDE]]
    (subset / "train.txt").write_text("".join(paths))
    (subset / "data.yaml").write_text(
        yaml.safe_dump({"train": "train.txt", "names": list(dataset.classes)})
    )

    @cache
    def scores(name: str) -> DetectionScores:
        detector = retrained(a.out / "retrained" / name, start, subset, name, a.detector_steps)
        return val.score(detector, enhance_all(name, val.images_bgr))

    def measure(name: str) -> Row:
        return {
            "map": scores(name).summary().voc_ap50,
            "gain": val.gain(scores(name), scores("none")),
        }

    return {n: remembered(a.out / "scores" / f"{n}_map.json", partial(measure, n)) for n in METHODS}


def runtime(a: argparse.Namespace, name: str) -> Row:
    row, samples_bgr = {}, _challenging(a)[:: 20 if name == "waternet" else 10]
    with Pipeline(name, None, "cpu") as pipeline:
        pipeline.warm_up()
        for size_wh in SIZES_WH:
            times_ms = []
            for image_bgr in [cv2.resize(each, size_wh) for each in samples_bgr]:
                started_s = time.perf_counter()
                pipeline.process(image_bgr)
                times_ms.append(1000 * (time.perf_counter() - started_s))
            row["{}×{}".format(*size_wh)] = statistics.median(times_ms)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--parts", nargs="+", choices=(parts := ("pictures", "detection", "runtime")), default=parts
    )
    add_training_sizes(parser, gan_steps=600, detector_steps=120)
    a = parse_study(parser, "uieb, colorcheck7, rgbd and duo", "runs/uieb")
    (a.out / "scores").mkdir(parents=True, exist_ok=True)
    if "pictures" in a.parts:
        names = (*METHODS, *BASELINES)
        rows = {
            n: remembered(a.out / "scores" / f"{n}.json", partial(pictures, a, n)) for n in names
        }
        sheet = np.vstack([read_image_bgr(a.out / "scores" / f"{name}.png") for name in names])
        cv2.imwrite(str(a.out / "challenging.png"), sheet)
        psnr = {"All pairs, pooled": "all_pooled", "Pooled": "psnr_pooled", "Mean PSNR": "psnr"}
        columns = {heading: (key, ".2f") for heading, key in psnr.items()}
        print(
            table(
                "Full reference", rows, columns | {"MSE": ("mse", ".0f"), "SSIM": ("ssim", ".3f")}
            )
        )
        blind = {
            f"{prefix}{key.upper()}".replace("_", " "): (f"{prefix}{key}", spec)
            for prefix in ("", "challenging_")
            for key, spec in (("uciqe", ".3f"), ("uiqm", ".2f"))
        }
        print(table("No reference", rows, blind | {"CIEDE2000": ("ciede2000", ".1f")}))
    if "detection" in a.parts:
        print(
            table("Detection", detection(a), {"mAP": ("map", ".1f"), "Against raw": ("gain", "")})
        )
    if "runtime" in a.parts:
        rows = {name: runtime(a, name) for name in METHODS[1:]}
        print(table("Median ms", rows, {size: (size, ".1f") for size in rows["default"]}))


if __name__ == "__main__":
    main()
