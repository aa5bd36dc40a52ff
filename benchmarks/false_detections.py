"""Detections where there is nothing to detect, at the default confidence thresholds."""

import argparse
import json
from collections import Counter
from pathlib import Path

from uw_perception.cli.options import add_pipeline_options, chosen_options
from uw_perception.frames.images import list_images, read_image_bgr
from uw_perception.frames.sources import open_source
from uw_perception.pipeline import Pipeline
from uw_perception.water.animals import SPECIES

FOLDERS = ("robosub/images/val", "deepfish/images/val", "in_air/val")


def per_frame(pipeline: Pipeline, folder: Path) -> dict[str, float]:
    paths, found = list_images(folder), Counter[str]()
    for path in paths:
        found.update(pipeline.process(read_image_bgr(path), want_image=False).detections.labels)
    found["seabed animals"] = sum(found[name] for name in SPECIES)
    return {name: round(count / len(paths), 3) for name, count in found.items()}


def tracks_per_minute(pipeline: Pipeline, clip: Path) -> dict[str, float]:
    times_s = []
    for frame in open_source(str(clip)).frames():
        pipeline.process(frame.decode_bgr(), frame.time_s, want_image=False)
        times_s.append(frame.time_s)
    minutes = (times_s[-1] - times_s[0]) / 60
    return {name: round(count / minutes, 1) for name, count in pipeline.stream.counts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="with robosub, deepfish, in_air and video")
    add_pipeline_options(parser)
    a = parser.parse_args()
    with Pipeline.from_options(chosen_options(a)) as pipeline:
        for folder in FOLDERS:
            print(folder, "a frame:", json.dumps(per_frame(pipeline, a.data / folder)))
    for clip in sorted((a.data / "video").iterdir()):
        with Pipeline.from_options(chosen_options(a)) as pipeline:
            print(clip.name, "tracks a minute:", json.dumps(tracks_per_minute(pipeline, clip)))


if __name__ == "__main__":
    main()
