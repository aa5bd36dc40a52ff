"""`uw survey` and the tracker against the truth, against ByteTrack, and against the clock."""

import argparse
import contextlib
import io
import logging
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from support.commands import uw
from support.dives import (
    Flight,
    photo_strip,
    position_errors_m,
    read_survey,
    simulated_ground,
    true_boxes,
    write_flight,
)

from uw_perception import Pipeline
from uw_perception.detect.detections import Detections
from uw_perception.stream import Stream

# The rate, and whether the vehicle turns and comes back.
PASSES = ((10, False), (2, False), (1, False), (0.4, False), (10, True), (1, True))
DRIFT_M = 0.04
# The two sets that the sequences come from.
TRACK_RATES_HZ = {"obj": 3, "vid": 1}


@contextlib.contextmanager
def recorded(flight: Flight) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield write_flight(Path(folder, "dive"), flight)


def survey(bag: Path) -> tuple[dict[str, Any], list[dict[str, str]], int]:
    """Also the tracker's own count, which is that of the node and of `uw run`."""
    opened, open_pipeline = [], Pipeline.from_options

    def spy(options: Any) -> Pipeline:
        opened.append(open_pipeline(options))
        return opened[0]

    with (
        mock.patch.object(Pipeline, "from_options", spy),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        assert uw("survey", bag, "--out", bag.parent / "out", "--overwrite") == 0
    return *read_survey(bag.parent / "out"), sum(opened[0].stream.counts.values())


def counts(a: argparse.Namespace) -> None:
    print("strip, Hz, back: truth; true boxes: survey, tracker; detector: survey, tracker")
    for strip in range(a.strips):
        ground = photo_strip(a.data / "duo", a.split, 17 * strip, 6, stride=53)
        for rate_hz, back in PASSES:
            flight = Flight(ground, rate_hz, back=back, drift_m=DRIFT_M)
            with recorded(flight) as bag:
                with true_boxes(flight):
                    _, true_rows, true_tracks = survey(bag)
                _, rows, tracks = survey(bag)
            print(f"{strip}, {rate_hz}, {back}: {len(flight.animals_seen())}; {len(true_rows)}, "
                  f"{true_tracks}; {len(rows)}, {tracks}", flush=True)  # fmt: skip


def area(_: argparse.Namespace) -> None:
    for seed, rate_hz, back in ((100, 10, False), (110, 2, True), (120, 0.4, False)):
        ground = simulated_ground(seed, 3)
        flight = Flight(ground, rate_hz, altitude_m=1.8, speed_m_per_s=0.4, back=back, wobble=1.0)
        true_m2, animals = flight.area_m2(), len(flight.animals_seen())
        with recorded(flight) as bag:
            with true_boxes(flight):
                summary, rows, _ = survey(bag)
            found = {"true boxes": rows, "detector": survey(bag)[1]}
        print(f"{rate_hz} Hz, back {back}: {summary['area_m2']:.2f} m² of {true_m2:.2f}")
        for name, rows in found.items():
            error = len(rows) / summary["area_m2"] / (animals / true_m2) - 1
            print(f"  {name}: {len(rows)} of {animals}, density {error:+.1%}, median position "
                  f"error {1000 * np.median(position_errors_m(rows, flight)):.1f} mm")  # fmt: skip


def _ours(rate_hz: float) -> Callable[[Detections, Path, int], list[Any]]:
    stream = Stream()

    def step(found: Detections, path: Path, index: int) -> list[Any]:
        ids = stream.track(found, cv2.imread(str(path)), index / rate_hz).track_ids
        return list(zip(ids.tolist(), stream.tracks, strict=True))

    return step


def _byte_track(rate_hz: float, **settings: Any) -> Callable[[Detections], list[int]]:
    import supervision
    from trackers import ByteTrackTracker

    tracker = ByteTrackTracker(frame_rate=rate_hz, **settings)

    def step(found: Detections) -> list[int]:
        given = supervision.Detections(
            found.boxes_xyxy, confidence=found.scores, data={"row": np.arange(len(found))}
        )
        tracked = tracker.update(given)
        ids = dict(zip(tracked.data.get("row", ()), tracked.tracker_id + 1, strict=True))
        return [int(ids.get(row, 0)) for row in range(len(found))]

    return step


def identity_hits(true_ids: list[int], ids: list[int]) -> int:
    """IDTP (Ristani et al., 2016). The boxes are the true ones, so each pair is a match."""
    pairs = Counter(pair for pair in zip(true_ids, ids, strict=True) if pair[1])
    overlaps = np.zeros((max(true_ids) + 1, max(ids) + 1))
    for pair, count in pairs.items():
        overlaps[pair] = count
    return int(overlaps[linear_sum_assignment(overlaps, maximize=True)].sum())


def tracks(a: argparse.Namespace) -> None:
    """Needs Roboflow's `trackers`, which does not install beside ROS."""
    hits, boxes = Counter(), Counter()
    for folder in sorted(path.parents[1] for path in a.data.glob("tracks/*/gt/gt.txt")):
        truth, rate_hz = (
            np.loadtxt(folder / "gt/gt.txt", delimiter=","),
            TRACK_RATES_HZ[folder.name[:3]],
        )
        peers = {
            "ByteTrack": _byte_track(rate_hz),
            "ByteTrack, confirming at once and keeping 30 frames": _byte_track(
                30, minimum_consecutive_frames=1
            ),
        }
        ours, own, true_ids, ids = _ours(rate_hz), [], [], {name: [] for name in peers}
        for index, path in enumerate(sorted((folder / "img1").iterdir()), 1):
            rows = truth[truth[:, 0] == index]
            boxes_xyxy = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]])
            found = Detections(boxes_xyxy, np.full(len(rows), 0.9), list(map(str, rows[:, 7])))
            true_ids += rows[:, 1].astype(int).tolist()
            own += ours(found, path, index)
            for name, peer in peers.items():
                ids[name] += peer(found)
        ids["Ours, live"] = [given for given, _ in own]
        ids["Ours, in a survey"] = [track.id for _, track in own]
        for name, given in ids.items():
            hits[name] += identity_hits(true_ids, given)
            boxes[name] += len(true_ids) + np.count_nonzero(given)
    for name in hits:
        print(f"{name}: IDF1 {200 * hits[name] / boxes[name]:.1f}")


def write_bags(a: argparse.Namespace) -> None:
    """For `speed`: one bag of 720p JPEG frames, and one that is ten times as long."""
    for tiles, dive_s in ((2, 6), (9, 60)):
        ground = simulated_ground(200, tiles)
        flight = Flight(ground, a.rate_hz, (1280, 720), 1.33, 0.5)
        flight.times_s = np.arange(dive_s * a.rate_hz) / a.rate_hz
        write_flight(a.bags / f"{dive_s:03d}", flight)


def speed(a: argparse.Namespace) -> None:
    for bag in sorted(a.bags.iterdir()):
        with tempfile.TemporaryDirectory() as out:
            command = [
                sys.executable,
                "-m",
                "uw_perception",
                "survey",
                bag,
                "--out",
                out,
                *a.flags.split(),
            ]
            started_s, process = (
                time.perf_counter(),
                subprocess.Popen(command, stdout=subprocess.DEVNULL),
            )
            _, status, usage = os.wait4(process.pid, 0)
            wall_s = time.perf_counter() - started_s
            assert status == 0
            dive_s, objects = int(bag.name), read_survey(Path(out))[0]["count"]
            print(f"{dive_s} s: {wall_s:.1f} s, {dive_s / wall_s:.1f} times real time, "
                  f"{usage.ru_maxrss / 1024:.0f} MB, {objects} objects")  # fmt: skip


def main() -> None:
    parts = {part.__name__: part for part in (counts, area, tracks, write_bags, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--data", type=Path, help="the folder with duo/ and tracks/")
    parser.add_argument("--split", default="val")
    parser.add_argument("--strips", type=int, default=3)
    parser.add_argument("--bags", type=Path, help="a folder for write_bags and speed")
    parser.add_argument("--rate-hz", type=int, default=30)
    parser.add_argument("--flags", default="", help="for uw survey, in speed")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in arguments.parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
