"""AP50 in water that training never showed, before and after `uw adapt`."""

import argparse
import shutil
import time
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from studies import (
    LabelledVal,
    Row,
    enhance_all,
    made,
    parse_study,
    remembered,
    table,
)
from support.waters import WATERS, degrade

from uw_perception.frames.images import list_images, read_image_bgr

JPEG_QUALITY = 92
FOOTAGE_STRIDE = 7


def degrade_folder(paths: Sequence[Path], name: str, out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    for path in paths:
        rng = np.random.default_rng(zlib.crc32(f"{name}/{path.name}".encode()))
        image_bgr = degrade(read_image_bgr(path), WATERS[name], rng)
        cv2.imwrite(
            str(out / f"{path.stem}.jpg"), image_bgr, (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY)
        )


def degrade_dataset(source: Path, name: str, out: Path) -> Path:
    """A YOLO dataset's `val` in that water, and some of `train` as unlabelled `footage`."""
    root = out / f"{source.resolve().name}_{name}"
    if not (root / "data.yaml").exists():
        degrade_folder(list_images(source / "images" / "val"), name, root / "images" / "val")
        footage = list_images(source / "images" / "train")[::FOOTAGE_STRIDE]
        degrade_folder(footage, name, root / "footage")
        (root / "labels" / "val").mkdir(parents=True, exist_ok=True)
        for path in (source / "labels" / "val").glob("*.txt"):
            shutil.copyfile(path, root / "labels" / "val" / path.name)
        shutil.copyfile(source / "data.yaml", root / "data.yaml")
    return root


def other_site(uodd: Path, out: Path) -> Path:
    """UODD has one split: its first third becomes unlabelled footage, and the rest is scored."""
    if not (out / "data.yaml").exists():
        paths = list_images(uodd / "images")
        for folder in ("footage", "images/val", "labels/val"):
            (out / folder).mkdir(parents=True, exist_ok=True)
        for path in paths[: len(paths) // 3]:
            shutil.copyfile(path, out / "footage" / path.name)
        for path in paths[len(paths) // 3 :]:
            shutil.copyfile(path, out / "images/val" / path.name)
            label = uodd / "labels/train" / f"{path.stem}.txt"
            shutil.copyfile(label, out / "labels/val" / label.name)
        (out / "data.yaml").write_text("val: images/val\nnames: [holothurian, echinus, scallop]\n")
    return out


def measure(a: argparse.Namespace, root: Path, detector: object) -> Row:
    val, row, scores = LabelledVal(root), {}, {}
    pairs: dict[str, tuple[object, object]] = {
        n: (n, detector) for n in ("none", "clahe", "default")
    }
    for name in a.adapt if (root / "footage").exists() else ():
        started_s = time.monotonic()
        out = made(
            a.out / f"{root.name}_{name}", "adapt", root / "footage", "--data", a.data / "duo",
            "--detector", detector, "--minutes", a.minutes, *["--tune-detector"] * (name == "both"),
        )  # fmt: skip
        row[f"{name}_minutes"] = (time.monotonic() - started_s) / 60
        pairs[name] = (out, out / "detector" if name == "both" else detector)
    for name, (enhancer, its_detector) in pairs.items():
        scores[name] = val.score(its_detector, enhance_all(enhancer, val.images_bgr))
        row[name] = scores[name].summary().voc_ap50
    return row | {
        f"{n}_gain": val.gain(scores[n], scores["default"]) for n in a.adapt if n in scores
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--sites", nargs="+", choices=("duo", *WATERS, "uodd"), default=("duo", *WATERS))
    add("--detector", default="default", help="for uodd, one that was trained on duo alone")
    add("--adapt", nargs="*", choices=("enhancer", "both"), default=("enhancer", "both"))
    add("--minutes", type=float, default=5.0)
    a = parse_study(parser, "duo and uodd", "runs/new_water")
    rows, sets = {}, a.out.parent / "waters"
    for site in a.sites:
        root = a.data / site
        if site != "duo":
            root = (
                other_site(root, sets / site)
                if site == "uodd"
                else degrade_dataset(a.data / "duo", site, sets)
            )
        rows[site] = remembered(a.out / f"{site}.json", partial(measure, a, root, a.detector))
    columns = {"Raw": ("none", ".1f"), "CLAHE": ("clahe", ".1f"), "Default": ("default", ".1f")}
    for name in a.adapt:
        columns |= {f"Adapted {name}": (name, ".1f"), f"Gain, {name}": (f"{name}_gain", "")}
        columns[f"Minutes, {name}"] = (f"{name}_minutes", ".1f")
    print(table("AP50", rows, columns))


if __name__ == "__main__":
    main()
