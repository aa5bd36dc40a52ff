import csv
import json
import shutil
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
from support.bags import INTERVAL_NS, START_NS, write_bag, write_dive
from support.commands import ROOT, start_uw, uw
from support.datasets import write_pairs, write_yolo

from uw_perception.evaluation import metrics
from uw_perception.frames.images import read_image_bgr


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def dataset(tmp_path):
    return write_yolo(tmp_path / "données", 3, (640, 360))


def evaluate(out, *arguments, status=0):
    assert uw("eval", *arguments, "--out", out, "--overwrite") == status
    return json.loads((out / "results.json").read_text())


def csv_rows(out):
    with (out / "frames.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_dataset_scores_the_same_however_it_is_given(dataset, out):
    whole = evaluate(out, dataset)
    assert whole["format"] == 1
    assert whole["variants"]["default"]["detection"]["voc_ap50"] > 60
    for labels in (dataset / "labels/train", dataset / "data.yaml"):
        parts = evaluate(out, dataset / "images/train", "--labels", labels)
        assert parts["variants"]["raw"]["detection"] == whole["variants"]["raw"]["detection"]


def test_only_labelled_frames_are_scored_and_strays_are_listed(dataset, out):
    (dataset / "labels/train/1.txt").unlink()
    results = evaluate(
        out, dataset / "images", "--labels", dataset / "labels", "--rename", "Scallop=clam"
    )
    assert (results["inputs"][0]["frames"], results["inputs"][0]["labelled"]) == (3, 2)
    assert list(results["variants"]["raw"]["detection"]["classes"]) == [
        "holothurian",
        "echinus",
        "starfish",
    ]
    assert any(".txt: skipped" in note and "'clam'" in note for note in results["notes"])
    assert [bool(row["errors"]) for row in csv_rows(out)] == [True, False, True] * 2


def test_references_give_the_apis_figures(tmp_path, out, pipeline):
    pairs = write_pairs(tmp_path) / "train"
    results = evaluate(
        out,
        pairs / "raw",
        "--reference",
        pairs / "reference",
        "--detector",
        "none",
        "--backend",
        "cpu",
    )
    raws, references = (
        [read_image_bgr(p) for p in sorted((pairs / s).iterdir())] for s in ("raw", "reference")
    )
    enhanced = [pipeline.process(raw).enhanced_bgr for raw in raws]
    quality = results["variants"]["default"]["quality"]
    for name in ("mse", "psnr", "ssim", "pcqi"):
        assert quality[name] == pytest.approx(
            np.mean(list(map(getattr(metrics, name), references, enhanced)))
        )
    assert quality["psnr_pooled"] == pytest.approx(10 * np.log10(255**2 / quality["mse"]))
    assert set(quality) <= set(results["methods"])
    assert "Without labels" in " ".join(results["verdict"])


def test_a_bags_labels_match_by_number_stamp_or_topic(tmp_path, dataset, camera, out):
    views = [camera.view(2.0 * i) for i in range(3)]
    bag = write_dive(tmp_path / "dive", views, {"/truth": {0: 0, 2: 0}})
    expected = evaluate(out, bag, "--labels", "/truth")["variants"]["raw"]["detection"]
    assert sum(c["objects"] for c in expected["classes"].values()) == len(
        views[0].labels + views[2].labels
    )
    for kind, name in {"number": "frame_{i:06d}", "stamp": "{seconds:.6f}"}.items():
        (dataset / kind).mkdir()
        for i in (0, 2):
            stem = name.format(i=i, seconds=(START_NS + i * INTERVAL_NS) / 1e9)
            shutil.copy(dataset / f"labels/train/{i}.txt", dataset / kind / f"{stem}.txt")
        found = evaluate(out, bag, "--labels", dataset / kind)["variants"]["raw"]["detection"]
        assert found["confusion"] == expected["confusion"]


def test_a_recording_of_the_node_is_scored_as_it_stands(tmp_path, camera, out):
    delays_ms = {
        "/truth": dict.fromkeys(range(5), 0),
        "/uw/detections": {0: 20, 1: 30, 3: 40, 4: 30},
    }
    bag = write_dive(tmp_path / "dive", [camera.view(0)] * 5, delays_ms)
    results = evaluate(out, bag, "--labels", "truth")
    recorded = results["variants"]["recorded"]
    assert recorded["detection"]["voc_ap50"] == pytest.approx(80)
    assert recorded["latency_ms"]["total"]["p50"] == pytest.approx(30)
    assert recorded["stream"]["dropped"] == 1
    assert recorded["stream"]["camera_hz"] == pytest.approx(10, abs=0.01)
    assert "As recorded" in results["verdict"][-1]


def test_labels_that_do_not_fit_are_an_error_and_no_score(tmp_path, dataset, out, capsys):
    def refusal(*arguments):
        assert uw("eval", *arguments, "--out", out) == 1
        assert not out.exists()
        return capsys.readouterr().err

    bag = write_bag(tmp_path / "dive", [np.zeros((20, 20, 3), np.uint8)])
    assert "match no frame" in refusal(bag, "--labels", dataset)
    assert "match no frame" in refusal(bag, "--reference", dataset / "images")
    assert "do not exist" in refusal(bag, "--labels", "/truth")
    assert "need a detector" in refusal(
        dataset / "images", "--labels", dataset, "--detector", "none"
    )
    (dataset / "data.yaml").write_text("val: images/train\nnames: [w, x, y, z]")
    assert "match none of the detector's" in refusal(dataset)


def test_an_earlier_result_stays_and_odd_names_and_images_are_handled(tmp_path, out, capsys):
    (tmp_path / "in").mkdir()
    cv2.imwrite(str(tmp_path / "in/=1+1;é.PNG"), np.full((1, 1), 40_000, np.uint16))
    (tmp_path / "in/bad.jpg").touch()
    assert evaluate(out, tmp_path / "in")["inputs"][0]["skipped"] == 1
    assert csv_rows(out)[0]["frame"] == "'=1+1;é"
    assert uw("eval", tmp_path / "in", "--out", out) == 1
    assert "--overwrite" in capsys.readouterr().err


def test_a_folder_of_bags_is_as_many_dives_unless_they_are_parts_of_one(tmp_path, out):
    for name, count in (("a_0.bag", 1), ("a_1.bag", 1), ("b.bag", 3)):
        write_bag(tmp_path / name, [np.zeros((20, 20, 3), np.uint8)], "ros1")
        assert len(evaluate(out, tmp_path, "--detector", "none", "--jobs", 1)["inputs"]) == count


def untimed(out):
    return [{k: v for k, v in row.items() if not k.endswith("_ms")} for row in csv_rows(out)]


def test_processes_and_a_cluster_give_the_same_results_and_survive_a_bad_bag(tmp_path, camera, out):
    from distributed import LocalCluster

    for i in range(3):
        views = [camera.view(i + t / 10) for t in range(3)]
        write_dive(tmp_path / "dives" / str(i), views, {"/truth": {0: 0, 1: 0}})
    (tmp_path / "dives/ruined.mp4").write_bytes(b"ruined")
    arguments = (tmp_path / "dives", "--labels", "/truth")
    alone = evaluate(out, *arguments, "--jobs", 1, status=1)
    assert [each["complete"] for each in alone["inputs"]] == [True, True, True, False]
    expected = untimed(out), alone["variants"]["default"]["versus_raw"]

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster:
        for option in (("--jobs", 2), ("--cluster", cluster.scheduler_address)):
            results = evaluate(out, *arguments, *option, status=1)
            assert (untimed(out), results["variants"]["default"]["versus_raw"]) == expected
        assert cluster.scheduler.task_prefixes["run_on_worker"].state_counts["memory"] == 3


@pytest.mark.parametrize("copies", [1, 2])
def test_ctrl_c_leaves_a_valid_partial_report(tmp_path, out, copies):
    for i in range(copies):
        (folder := tmp_path / f"in{i}").mkdir()
        cv2.imwrite(str(folder / "0.png"), np.zeros((20, 20, 3), np.uint8))
        # Its warning tells that the first frame is done.
        (folder / "1.png").touch()
        for index in range(2, 3000):
            (folder / f"{index}.png").hardlink_to(folder / "0.png")
    process = start_uw("eval", *tmp_path.glob("in*"), "--out", out)
    next(line for line in process.stdout if "Skipped a frame" in line)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=120)[0]
    assert process.returncode == 130
    results = json.loads((out / "results.json").read_text())
    assert results["stopped"]
    assert 0 < results["variants"]["raw"]["frames"] == len(csv_rows(out)) / 2 < 2999
    assert "Stopped early" in (out / "report.html").read_text()


def test_it_needs_neither_torch_nor_ros_nor_dask():
    program = "import sys, uw_perception.evaluation.evaluate; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True).split()
    assert not {"torch", "rclpy", "distributed"} & set(loaded)
