"""HybridDetectionGAN's experiments, at a size that two cores can run."""

import argparse
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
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
from support.known_water import errors_percent

from uw_perception.datasets.depth import guess_range_m
from uw_perception.datasets.pairs import read_pairs
from uw_perception.datasets.rgbd import open_rgbd
from uw_perception.datasets.synthesis import jerlov_renderer
from uw_perception.evaluation.detection.scores import RECALLS, DetectionScores
from uw_perception.evaluation.metrics import mse
from uw_perception.training.gan.rendering import load_synthesiser
from uw_perception.water.formation import JERLOV_TYPES

SYNTHESISERS = {
    "CNN": ["absorption=false", "scatter=false"],
    "CNN, absorption": ["scatter=false"],
    "CNN, scatter": ["absorption=false"],
    "Absorption, scatter": ["cnn=false"],
    "Hybrid": [],
    "WaterGAN": ["watergan"],
    "CycleGAN": ["cyclegan"],
}
ENHANCERS = {
    "A: absorption, scatter": SYNTHESISERS["Absorption, scatter"],
    "B: CNN, absorption": SYNTHESISERS["CNN, absorption"],
    "C: CNN, scatter": SYNTHESISERS["CNN, scatter"],
    "D: hybrid": [],
    "D, patch": ["perceptor=patch"],
    "D, object-focused": ["perceptor=object-focused"],
    "CycleGAN": ["cyclegan"],
}
FULL_REFERENCE = {
    "MSE": ("mse", ".0f"),
    "PSNR": ("psnr", ".2f"),
    "SSIM": ("ssim", ".3f"),
    "PCQI": ("pcqi", ".3f"),
}


def _slug(name: str) -> str:
    return "_".join("".join(filter(str.isalnum, word)) for word in name.lower().split())


def _cycle(a: argparse.Namespace, folder: str, layers: list[str], *data: object) -> Path:
    config = ("--config", "small", "perceptor=none", *layers)
    return made(a.out / folder, "train", "gan", *data, *config, "--steps", a.gan_steps)


def coefficients(a: argparse.Namespace) -> str:
    sets = (open_rgbd(a.data / "rgbd" / name, "train") for name in ("kitchen", "middlebury"))
    views = [(view.image_bgr, view.range_m) for each in sets for view in each.read()]
    kinds = ("Absorption", "Backscatter", "Background light")
    rows = {
        name: dict(zip(kinds, errors_percent(views, name == "Paired"), strict=True))
        for name in ("Paired", "Unpaired")
    }
    return table("Worst error, %", rows, {kind: (kind, ".1f") for kind in kinds})


def synthesis(a: argparse.Namespace) -> str:
    train = a.data / "lsui" / "train"
    data = ("--in-air", train / "reference", "--footage", train / "raw")
    renderers = {
        name: load_synthesiser(
            _cycle(a, f"synthesis/{_slug(name)}", [*layers, "side_px=64"], *data)
        )
        for name, layers in SYNTHESISERS.items()
    }
    sample = [
        (raw, air, guess_range_m(air)) for raw, air in list(read_pairs(train.parent, "train"))[::10]
    ]
    nearest = min(
        JERLOV_TYPES,
        key=lambda name: sum(
            mse(raw, jerlov_renderer([name], 0)(air, m)) for raw, air, m in sample
        ),
    )
    renderers[f"Physical, Jerlov {nearest}"] = jerlov_renderer([nearest], 0)
    real, in_air = zip(*read_pairs(train.parent, "val"), strict=True)
    pictures = {"In air": in_air}
    pictures |= {
        name: [render(air, guess_range_m(air)) for air in in_air]
        for name, render in renderers.items()
    }
    contact_sheet(
        {n: p[::14] for n, p in (pictures | {"Real": real}).items()}, a.out / "synthesis.png"
    )
    rows = {name: quality(images, real) for name, images in pictures.items()}
    return table("Synthesis", rows, FULL_REFERENCE | {"PSNR's error": ("psnr_error", ".2f")})


def enhancement(a: argparse.Namespace) -> str:
    air, site = a.data / "aquarium", a.data / "duo"
    start = starting_detector(a)
    perceptor = made(
        a.out / "perceptor", "train", "detector", "--data", air, "--init", start, "--same-water",
        "--steps", 4 * a.detector_steps, "--crop", 192,
    )  # fmt: skip
    data = ("--in-air", air, "--footage", site / "images" / "train", "--detector", perceptor)
    enhancers: dict[str, object] = {"Raw": "none", "Raw, another seed": "none"}
    enhancers |= {
        n: _cycle(a, f"enhancement/{_slug(n)}", layers, *data) for n, layers in ENHANCERS.items()
    }
    model = ("--model", enhancers["D: hybrid"])
    synthetic = LabelledVal(made(a.out / "synthetic", "synthesize", air, *model, proof="data.yaml"))
    in_air, real = LabelledVal(air), LabelledVal(site)

    @cache
    def scores(name: str) -> DetectionScores:
        seed, out = int(name.endswith("seed")), a.out / "retrained" / _slug(name)
        detector = retrained(out, start, site, enhancers[name], a.detector_steps, seed)
        return real.score(detector, enhance_all(enhancers[name], real.images_bgr))

    def measure(name: str) -> Row:
        restored = enhance_all(enhancers[name], synthetic.images_bgr)
        row = quality(restored[::2], in_air.images_bgr[::2])
        row["synthetic_ap50"] = synthetic.score(perceptor, restored).summary().voc_ap50
        row |= quality(enhance_all(enhancers[name], real.images_bgr[::4]))
        return (
            row | asdict(scores(name).summary()) | {"gain": real.gain(scores(name), scores("Raw"))}
        )

    rows = {
        n: remembered(a.out / "scores" / f"{_slug(n)}.json", partial(measure, n)) for n in enhancers
    }
    sheet = {
        name: enhance_all(enhancers[name], real.images_bgr[::55]) for name in ("Raw", *ENHANCERS)
    }
    contact_sheet(sheet, a.out / "enhancement.png")
    plot({name: rows[name] for name in sheet}).savefig(a.out / "detection.png", dpi=80)
    rows["In air"] = {
        "synthetic_ap50": in_air.score(perceptor, in_air.images_bgr).summary().voc_ap50
    }
    on_site = {
        "UCIQE": ("uciqe", ".3f"),
        "UIQM": ("uiqm", ".2f"),
        "mAP": ("voc_ap50", ".1f"),
        "Against raw": ("gain", ""),
    }
    return table(
        "Enhancer", rows, FULL_REFERENCE | {"Synthetic mAP": ("synthetic_ap50", ".1f")} | on_site
    )


def plot(rows: dict[str, Row]) -> Figure:
    figure = Figure((13, 6.6), layout="constrained")
    top, bottom = figure.subfigures(2)
    classes = rows["Raw"]["classes"]
    for axes, label in zip(top.subplots(1, len(classes), sharey=True), classes, strict=True):
        for name, row in rows.items():
            axes.plot(RECALLS, row["classes"][label]["precision_by_recall"], label=name, lw=1)
        axes.set(title=label, xlabel="Recall")
    top.axes[0].set_ylabel("Precision")
    top.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    errors, *scatters = bottom.subplots(1, 3)
    before = np.zeros(len(rows))
    kinds = next(iter(classes.values()))["false_positives"]
    for kind, shade in zip(kinds, ("0.15", "0.4", "0.6", "0.8"), strict=True):
        counts = [
            sum(c["false_positives"][kind] for c in r["classes"].values()) for r in rows.values()
        ]
        errors.barh(list(rows), counts, left=before, label=kind.replace("_", " "), color=shade)
        before += counts
    errors.invert_yaxis()
    errors.set_xlabel("Top-ranked false positives")
    errors.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    for axes, key in zip(scatters, ("uiqm", "uciqe"), strict=True):
        for row in rows.values():
            axes.scatter(row[key], row["voc_ap50"])
        axes.set(xlabel=key.upper(), ylabel="mAP")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_training_sizes(parser, gan_steps=500, detector_steps=200)
    a = parse_study(parser, "aquarium, duo, lsui and rgbd", "runs/gan")
    parts = [
        remembered(a.out / f"{f.__name__}.json", partial(f, a))
        for f in (coefficients, synthesis, enhancement)
    ]
    print(*parts, sep="\n")


if __name__ == "__main__":
    main()
