import json
import shutil
from dataclasses import replace

import cv2
import pytest
import torch
from support.commands import uw
from support.datasets import write_footage, write_pairs, write_yolo
from support.released import check_out_format_1, run_released

from uw_perception.errors import InputError
from uw_perception.runtime.models import open_model, read_card
from uw_perception.training.checkpoint import _from_format_1
from uw_perception.training.job import Job
from uw_perception.training.loop import Schedule
from uw_perception.training.run import Run


def detector_job(data, out):
    return "train", "detector", "--data", data, "--init", "default", "--out", out, "--batch-size", 2


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    home = tmp_path_factory.mktemp("finished")
    assert uw(*detector_job(write_yolo(home / "set"), home / "out"), "--steps", 1) == 0
    return home


@pytest.fixture
def home(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved")


def test_the_same_job_goes_on_for_more_steps_and_keeps_a_teams_notes(home):
    card = home / "out/card.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | {"vehicle": "Nemo"}))
    assert uw(*detector_job(home / "set", home / "out"), "--steps", 2, "--minutes", 9) == 0
    assert uw("export", home / "out") == 0
    written = json.loads(card.read_text())
    assert (written["vehicle"], written["training"][-1]["steps"]) == ("Nemo", 2)
    assert written["training"][:-1] == open_model("detector", "default").card.training


def move_a_box(data):
    label = data / "labels/train/0.txt"
    label.write_text("0 0.5 0.5 0.2 0.2\n" + label.read_text().partition("\n")[2])


def darken_an_image(data):
    path = str(data / "images/train/1.png")
    cv2.imwrite(path, cv2.imread(path) // 2)


@pytest.mark.parametrize(
    ("edit", "options", "difference"),
    [
        (move_a_box, (), "other labels"),
        (darken_an_image, (), "other images"),
        (None, ("--crop", 128), "crop 256, not 128"),
        (None, ("--enhancer", "default"), "another enhancer model"),
        (None, ("--same-water",), "same_water False, not True"),
        (None, ("--seed", 1), "seed 0, not 1"),
        (None, ("--batch-size", 3), "batch_size 2, not 3"),
        (None, ("--learning-rate", 0.5), "learning_rate 0.002, not 0.5"),
    ],
)
def test_another_job_is_refused_and_the_model_stays(home, capsys, edit, options, difference):
    before = (home / "out/card.json").read_bytes()
    if edit:
        edit(home / "set")
    assert uw(*detector_job(home / "set", home / "out"), "--steps", 1, *options) == 1
    assert f"another job, with {difference}." in capsys.readouterr().err
    assert (home / "out/card.json").read_bytes() == before


def test_other_references_make_another_job(tmp_path, capsys):
    pairs = write_pairs(tmp_path / "pairs") / "train"
    job = ("train", "enhancer", "--pairs", pairs.parent, "--out", tmp_path / "out", "--steps", 1)
    assert uw(*job) == 0
    shutil.copy(pairs / "raw/0.png", pairs / "reference/0.png")
    assert uw(*job) == 1
    assert "other images" in capsys.readouterr().err


def test_two_trainings_cannot_share_a_folder(tmp_path, capsys):
    first = Run(tmp_path / "out", Schedule(1e-3), 1, torch.device("cpu"), "", "")
    with first.claim_folder():
        assert uw(*detector_job(write_yolo(tmp_path / "set"), first.out), "--steps", 1) == 1
        assert "Another training is writing" in capsys.readouterr().err
        with replace(first, out=tmp_path / "other").claim_folder():
            pass
    with (
        pytest.raises(InputError, match="is not a run"),
        replace(first, out=tmp_path).claim_folder(),
    ):
        pass
    assert not first.out.exists()


def test_released_checkpoints_go_on_and_are_compared_on_what_they_recorded(
    tmp_path_factory, tmp_path, capsys
):
    released = check_out_format_1(tmp_path_factory.mktemp("released"))
    data, pairs = write_yolo(tmp_path / "set"), write_pairs(tmp_path / "pairs")
    water = write_footage(tmp_path / "water")
    jobs = {
        "detector": detector_job(data, tmp_path / "detector"),
        "enhancer": ("train", "enhancer", "--pairs", pairs, "--init", "default",
                     "--out", tmp_path / "enhancer"),
        "gan": ("train", "gan", "--in-air", data, "--footage", water, "--out", tmp_path / "gan",
                "--config", "small", "side_px=64", "batch_size=2", "perceptor=none"),
    }  # fmt: skip
    run_released(released, *((*job, "--steps", 1) for job in jobs.values()))
    other = write_yolo(tmp_path / "other", 4)
    assert uw(*detector_job(other, tmp_path / "detector"), "--steps", 2) == 1
    assert "set: 3 train images" in capsys.readouterr().err
    for name, job in jobs.items():
        earlier = read_card(tmp_path / name).training[:-1]
        assert uw(*job, "--steps", 2) == 0
        *history, last = read_card(tmp_path / name).training
        assert ([run["command"] for run in history], last["steps"]) == (
            [run["command"] for run in earlier],
            2,
        )


def test_a_released_adaptation_is_known_by_its_models_weights():
    models = {kind: open_model(kind, "default") for kind in ("enhancer", "detector")}
    recipe = {"tune_detector": False, **{k: m.card.sha256 for k, m in models.items()}}
    assert not Job({"tune_detector": False}, models).differences(_from_format_1(recipe))
    models["enhancer"] = open_model("enhancer", "waternet")
    assert Job({}, models).differences(_from_format_1(recipe)) == ["another enhancer model"]
