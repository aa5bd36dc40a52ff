"""The files of results from version 0.1.0, which kept no manifest, known by their content."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

RESULTS_START = re.compile(rb'\{\s*"format": 1,\s*"verdict"')


def run_files(out: Path) -> Iterator[Path]:
    """Never `dataset/`, as nothing shows whether its labels were corrected."""
    try:
        # A kill can cut the last line short.
        *lines, _ = (out / "detections.jsonl").read_bytes().split(b"\n")
        frames = [row["frame"] for row in map(json.loads, lines) if "stamp_ns" in row]
    except (OSError, ValueError, TypeError, KeyError):
        return
    if len(frames) < len(lines):
        return
    names = ["detections.jsonl", "counts.json", "enhanced.mp4"]
    names += [f"enhanced/{frame}.png" for frame in frames]
    # Annotated pictures were only ever written beside enhanced ones.
    found = [name for name in names if (out / name).is_file()]
    found += [name.replace("enhanced", "annotated", 1) for name in found if "enhanced" in name]
    metadata = out / "bag/metadata.yaml"
    if not metadata.is_file() or b"/uw/image_enhanced" in metadata.read_bytes():
        found += ["bag/bag.mcap", "bag/metadata.yaml"] if (out / "bag/bag.mcap").is_file() else []
    yield from (out / name for name in found if (out / name).is_file())


def eval_files(out: Path) -> Iterator[Path]:
    results = out / "results.json"
    if results.is_file() and RESULTS_START.match(results.read_bytes()):
        yield from filter(Path.is_file, (results, out / "frames.csv", out / "report.html"))
