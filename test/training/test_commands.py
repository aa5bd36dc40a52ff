import os
import shutil
import signal

import cv2
import numpy as np
import pytest
import torch
from support.boxes import share_found
from support.commands import uw
from support.datasets import write_footage, write_pairs, write_yolo
from torch import nn

from uw_perception import Pipeline
from uw_perception.datasets.pairs import read_pairs
from uw_perception.errors import InputError
from uw_perception.runtime.models import open_model
from uw_perception.training import loop
from uw_perception.training.checkpoint import CHECKPOINT_NAME
from uw_perception.training.job import Job

CPU = torch.device("cpu")


def fit(folder, stop_at=None, recipe="a", scale=1.0, rate=1e-2):
    torch.manual_seed(0)
    net = loop.place(
        nn.Sequential(nn.Conv2d(3, 32, 3), nn.BatchNorm2d(32), nn.Conv2d(32, 32, 3)), CPU
    )

    def step_loss(step, rng):
        if step == stop_at:
            os.kill(os.getpid(), signal.SIGINT)
        loss = net(torch.from_numpy(rng.random((2, 3, 8, 8), np.float32)) + torch.rand(1)).square()
        return loop.Step({"loss": scale * loss.mean()}, {})

    schedule = loop.Schedule(rate, steps=8)
    return loop.train(net, step_loss, schedule, folder, Job({"data": recipe}))[0].state_dict()


def test_a_stopped_run_goes_on_to_the_same_weights(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        fit(tmp_path / "stopped", stop_at=3)
    with pytest.raises(InputError, match=r"another job, with data a, not b"):
        fit(tmp_path / "stopped", recipe="b")
    # Step 3 would stop it again, had it started over.
    resumed = fit(tmp_path / "stopped", stop_at=3)
    torch.testing.assert_close(resumed, fit(tmp_path / "unbroken"), atol=0, rtol=0)


def test_divergence_and_a_damaged_checkpoint_are_named(tmp_path):
    with pytest.raises(InputError, match="diverged"):
        fit(tmp_path, scale=float("nan"))
    assert all(value.isfinite().all() for value in fit(tmp_path, rate=1e-3).values())
    (tmp_path / CHECKPOINT_NAME).write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        fit(tmp_path)


def test_an_enhancer_learns_from_pairs_and_a_frozen_detector(tmp_path):
    pairs, labelled = write_pairs(tmp_path / "pairs"), write_yolo(tmp_path / "labelled")
    raw, reference = next(read_pairs(pairs, "train"))
    errors = []
    lamp_lit = write_footage(tmp_path / "deep")
    for steps in (1, 80):
        out = tmp_path / str(steps)
        assert uw("train", "enhancer", "--pairs", pairs, "--data", labelled, "--out", out,
                  "--lamp-lit", lamp_lit,
                  "--steps", steps, "--batch-size", 10) == 0  # fmt: skip
        errors.append(cv2.absdiff(Pipeline(out, None).process(raw).enhanced_bgr, reference).mean())
    assert errors[1] < 0.7 * errors[0]
    (record,) = open_model("enhancer", out).card.training
    assert record["data"] == [
        "pairs: 3 train pairs",
        "deep: 16 lamp-lit frames",
        "labelled: 3 labelled train images",
    ]


def test_a_detector_is_fine_tuned_with_a_new_class_and_keeps_the_old(tmp_path, camera):
    old, new = write_yolo(tmp_path / "old"), write_yolo(tmp_path / "new", 1)
    (new / "data.yaml").write_text("train: images/train\nnames: [net, net, net, net]\n")
    assert uw("train", "detector", "--data", new, old, "--init", "default", "--enhancer", "default",
              "--sim-frames", 1, "--out", tmp_path / "out", "--steps", 2, "--batch-size", 4,
              "--learning-rate", 1e-5) == 0  # fmt: skip
    tuned = Pipeline(detector=tmp_path / "out")
    assert tuned.classes[0] == "net"
    assert "echinus" in tuned.process(camera.view(0).image_bgr).detections.labels
    assert "simulated camera" in tuned.detector.card.training[-1]["data"][-1]
    assert not tuned.detector.card.scores


def test_classes_are_chosen_and_ordered_by_name(tmp_path, capsys):
    job = ("train", "detector", "--data", write_yolo(tmp_path / "set"), "--init", "default",
           "--background", write_footage(tmp_path / "pool", 1), "--out", tmp_path / "out",
           "--steps", 1, "--batch-size", 2)  # fmt: skip
    assert uw(*job, "--classes", "starfish,urchin") == 1
    assert "--classes has urchin" in capsys.readouterr().err
    assert uw(*job, "--classes", "starfish,echinus") == 0
    card = open_model("detector", tmp_path / "out").card
    assert card.classes == ["starfish", "echinus"]
    assert card.training[-1]["data"][-1] == "pool: 1 background images"


def test_training_leaves_a_model_folder_alone(tmp_path, capsys):
    folder = shutil.copytree(open_model("enhancer", "default").folder, tmp_path / "mine")
    assert uw("train", "enhancer", "--pairs", write_pairs(tmp_path / "p"), "--out", folder) == 1
    assert "choose another --out" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["enhancer", "detector"])
def test_export_restores_lost_graphs(tmp_path, camera, kind):
    folder = shutil.copytree(open_model(kind, "default").folder, tmp_path / "mine")
    calibration = ("--calibrate", write_yolo(tmp_path / "dive", 16)) if kind == "detector" else ()
    for graph in folder.glob("*.onnx"):
        graph.unlink()
    assert uw("export", folder, *calibration) == 0
    found, expected = (
        Pipeline(**models, backend="cpu").process(camera.view(0).image_bgr)
        for models in ({kind: folder}, {})
    )
    assert cv2.absdiff(found.enhanced_bgr, expected.enhanced_bgr).max() <= 1
    sure = expected.detections.only(np.flatnonzero(expected.detections.scores > 0.5))
    assert (
        share_found(
            found.detections.boxes_xyxy, found.detections.labels, sure.boxes_xyxy, sure.labels
        )
        == 1
    )
    assert uw("export", folder) == 0
    assert open_model(kind, folder).card.graphs == open_model(kind, "default").card.graphs
