"""Describe the shipped detector's datasets: split_training_data.py DATA OUT.

Each gets a data.yaml in OUT that lists its absent classes. Its `val` is whole scenes held out from
its `train`, for choosing among runs and for the confidence thresholds; the real `val` is not read.
"""

import re
import sys
from pathlib import Path

import yaml

# What names a scene in a file's name. Elsewhere neighbouring frames are held out in runs.
SCENES = {"deepfish": r"\d+", "trashcan": r"vid_\d+"}
RUN_LENGTH = 20
HELD_OUT_EVERY = 14
# UODD shows starfish without labels. Elsewhere unlabelled animals of our classes are rare.
ABSENT = dict.fromkeys(("duo", "urpc", "suim", "deepfish", "trashcan"), "all")
ABSENT["uodd"] = "fish, diver, litter"


def describe(dataset: Path, out: Path) -> None:
    images = sorted((dataset / "images" / "train").iterdir())
    pattern = SCENES.get(dataset.name)
    scenes = [
        re.match(pattern, path.name)[0] if pattern else i // RUN_LENGTH
        for i, path in enumerate(images)
    ]
    held_out = set(list(dict.fromkeys(scenes))[3::HELD_OUT_EVERY])
    out.mkdir(parents=True, exist_ok=True)
    for split, is_held_out in (("train", False), ("val", True)):
        pairs = zip(images, scenes, strict=True)
        lines = [f"{path}\n" for path, scene in pairs if (scene in held_out) == is_held_out]
        (out / f"{split}.txt").write_text("".join(lines))
    names = yaml.safe_load((dataset / "data.yaml").read_text())["names"]
    entries = {"train": "train.txt", "val": "val.txt", "absent": ABSENT[dataset.name]}
    (out / "data.yaml").write_text(yaml.safe_dump({**entries, "names": names}))


if __name__ == "__main__":
    for name in ABSENT:
        describe(Path(sys.argv[1], name).resolve(), Path(sys.argv[2], name))
