"""What the two papers' experiments share. Each step that is done is kept, so a rerun goes on."""

import argparse
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from uw_perception.cli.eval import SIMILAR
from uw_perception.cli.main import run_command
from uw_perception.common.arrays import Pixels
from uw_perception.datasets.reading import read_dataset
from uw_perception.evaluation import metrics
from uw_perception.evaluation.detection.matching import GroundTruth, Matcher
from uw_perception.evaluation.detection.pictures import ap50_gain, score_pictures
from uw_perception.evaluation.detection.scores import DetectionScores
from uw_perception.evaluation.metrics.quality import measure_quality
from uw_perception.frames.images import read_image_bgr
from uw_perception.pipeline import Pipeline

Row = dict[str, Any]


def parse_study(parser: argparse.ArgumentParser, holds: str, out: str) -> argparse.Namespace:
    """With the options that every study has."""
    parser.add_argument("data", type=Path, help=f"holds {holds}")
    parser.add_argument("--out", type=Path, default=Path(out))
    parser.add_argument("--threads", type=int, default=cv2.getNumThreads())
    arguments = parser.parse_args()
    cv2.setNumThreads(arguments.threads)
    return arguments


def add_training_sizes(
    parser: argparse.ArgumentParser, gan_steps: int, detector_steps: int
) -> None:
    add = parser.add_argument
    add("--start", type=Path, help="a detector trained on duo's raw frames (one is trained)")
    add("--gan-steps", type=int, default=gan_steps)
    add("--detector-steps", type=int, default=detector_steps)


def starting_detector(a: argparse.Namespace) -> Path:
    return a.start or made(
        a.out / "start", "train", "detector", "--data", a.data / "duo", "--minutes", 15
    )


def made(out: Path, *arguments: object, proof: str = "card.json") -> Path:
    """Run a `uw` command with this --out, unless it has been run."""
    if not (out / proof).exists() and run_command([*map(str, arguments), "--out", str(out)]):
        raise SystemExit(1)
    return out


def remembered(path: Path, measure: Callable[[], Any]) -> Any:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


def enhance_all(enhancer: object, images_bgr: Iterable[Pixels]) -> list[Pixels]:
    with Pipeline(str(enhancer), None, "cpu", threads=cv2.getNumThreads()) as pipeline:
        return [pipeline.process(image_bgr).enhanced_bgr for image_bgr in images_bgr]


def quality(images_bgr: Sequence[Pixels], references_bgr: Sequence[Pixels] = ()) -> Row:
    """The mean of each measure, and the standard error of the PSNR."""
    rows = list(map(measure_quality, images_bgr, references_bgr or [None] * len(images_bgr)))
    means = {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}
    if references_bgr:
        means["psnr_pooled"] = metrics.psnr_of_mse(means["mse"])
        means["psnr_error"] = float(np.std([row["psnr"] for row in rows]) / len(rows) ** 0.5)
    return means


class LabelledVal:
    def __init__(self, location: Path) -> None:
        dataset = read_dataset(location, "val")
        self.matcher = Matcher(dataset.classes, SIMILAR)
        self.images_bgr = [read_image_bgr(path) for path, _ in dataset.images]
        self.truths: list[GroundTruth] = [
            self.matcher.truth(item, image_bgr.shape[1::-1])
            for (_, item), image_bgr in zip(dataset.images, self.images_bgr, strict=True)
        ]

    def score(self, detector: object, images_bgr: Sequence[Pixels]) -> DetectionScores:
        with Pipeline(None, str(detector), "cpu", threads=cv2.getNumThreads()) as pipeline:
            return score_pictures(pipeline, zip(images_bgr, self.truths, strict=True), self.matcher)

    def gain(self, ours: DetectionScores, theirs: DetectionScores) -> str:
        return ap50_gain(ours, theirs, range(len(self.truths))).describe(1)


def retrained(
    out: Path, start: object, data: Path, enhancer: object, steps: int, seed: int = 0
) -> Path:
    return made(
        out, "train", "detector", "--init", start, "--data", data, "--enhancer", enhancer,
        "--same-water", "--steps", steps, "--learning-rate", 4e-4, "--seed", seed,
    )  # fmt: skip


def table(title: str, rows: Mapping[str, Row], columns: Mapping[str, tuple[str, str]]) -> str:
    """Markdown. `columns` gives each heading's key and format."""
    lines = [f"| {title} | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|"]
    for name, row in rows.items():
        cells = (format(row[key], spec) if key in row else "" for key, spec in columns.values())
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def contact_sheet(rows: Mapping[str, Sequence[Pixels]], path: Path) -> None:
    strips = []
    for name, images_bgr in rows.items():
        tiles = [cv2.resize(each, (200, 130), interpolation=cv2.INTER_AREA) for each in images_bgr]
        label = np.full((130, 170, 3), 255, np.uint8)
        cv2.putText(label, name, (4, 70), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
        strips.append(np.hstack([label, *tiles]))
    cv2.imwrite(str(path), np.vstack(strips))
