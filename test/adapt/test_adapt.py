import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from support.commands import uw
from support.datasets import write_footage, write_yolo
from support.waters import WATERS, degrade

from uw_perception import Pipeline
from uw_perception.adapt.site import learn_site
from uw_perception.adapt.splits import load_splits, split_runs
from uw_perception.adapt.tuning import tune
from uw_perception.runtime.models import open_model
from uw_perception.training.detector.crop_sampler import CropSampler
from uw_perception.training.detector.scenes import Scene
from uw_perception.training.enhancer.perceptor import enhance_crops
from uw_perception.training.enhancer.training import new_enhancer
from uw_perception.training.model_files import load_net, save_model


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapt")
    data = write_yolo(folder / "set", 20)
    for part, suffix in (("images", "png"), ("labels", "txt")):
        (data / part / "val").mkdir()
        for index in range(10, 20):
            name = f"{index}.{suffix}"
            (data / part / "train" / name).rename(data / part / "val" / name)
    description = data / "data.yaml"
    description.write_text(description.read_text().replace("val: images/train", "val: images/val"))
    return "adapt", write_footage(folder / "<b>site"), "--data", data


@pytest.fixture
def quick_fit(monkeypatch):
    monkeypatch.setattr("uw_perception.adapt.site_water.STEPS", 40)
    monkeypatch.setattr("uw_perception.adapt.site.JPEG_QUALITIES", (None,))


def test_a_sites_water_is_learnt_from_other_scenes_than_it_is_tested_on(camera):
    torch.manual_seed(0)
    rng, clear = (
        np.random.default_rng(0),
        [camera.view(t).image_bgr[::2, ::2].copy() for t in range(21)],
    )
    site = learn_site(clear[:10], [degrade(i, WATERS["brown"], rng) for i in clear[10:20]], rng)
    wanted, rendered = degrade(clear[20], WATERS["brown"], rng), site.render(clear[20], rng)
    assert (
        np.abs(rendered - wanted.astype(int)).mean()
        < 0.25 * np.abs(clear[20] - wanted.astype(int)).mean()
    )


def test_a_crop_is_enhanced_as_it_would_be_in_its_whole_frame(camera):
    view, rng = camera.view(0), np.random.default_rng(0)
    scene = Scene(
        view.image_bgr, view.boxes_xyxy, np.zeros(len(view.labels), int), np.zeros(1, bool)
    )
    crops = [CropSampler([[scene]]).draw((224, 224), rng) for _ in range(4)]
    net = load_net(open_model("enhancer", "default"))
    _, found = enhance_crops(net, [view.image_bgr] * 4, crops, torch.device("cpu"))
    whole_bgr = Pipeline(detector=None).process(view.image_bgr).enhanced_bgr
    expected = np.stack([crop.cut(whole_bgr) for crop in crops])
    assert np.abs(255 * found.detach().permute(0, 2, 3, 1).numpy() - expected).mean() < 1.5


def test_neighbours_are_held_back_together():
    kept, held = split_runs(range(40))
    assert held == [4, 5, 14, 15, 24, 25, 34, 35]
    assert sorted(kept + held) == list(range(40))


@pytest.fixture
def sure_gain(tmp_path, monkeypatch):
    """The original blacks every frame out, and tuning starts from the shipped one in its place."""
    net, card = new_enhancer()
    net.whole_frame.bias.data[24:27] = -100
    save_model(net, card, tmp_path / "blind")
    good = open_model("enhancer", "default")
    monkeypatch.setattr(
        "uw_perception.adapt.workflow.tune",
        lambda tuning, *rest: tune(replace(tuning, enhancer=good), *rest),
    )
    return "--enhancer", tmp_path / "blind", "--steps", 2, "--batch-size", 2


def test_a_better_pair_is_kept_with_its_report(tmp_path, job, sure_gain, quick_fit, capsys):
    out = tmp_path / "model"
    assert uw(*job, *sure_gain, "--out", out, "--tune-detector") == 0
    results = json.loads((out / "adaptation.json").read_bytes())
    assert results["check"]["after"]["AP50"] > results["check"]["before"]["AP50"]
    assert "is better" in capsys.readouterr().out
    tuned = Pipeline(out, out / "detector")
    for model in (tuned.enhancer, tuned.detector):
        assert model.card.training[-1]["command"].startswith("uw adapt")
        shipped = open_model(model.card.kind, "default")
        assert model.read("weights.safetensors") != shipped.read("weights.safetensors")
    page = (out / "report.html").read_text()
    assert "&lt;b&gt;site" in page
    assert "<b>" not in page


def test_a_worse_result_leaves_the_original(tmp_path, job, quick_fit, capsys):
    assert uw(*job, "--out", tmp_path, "--steps", 3, "--batch-size", 2, "--learning-rate", 0.3) == 0
    results = json.loads((tmp_path / "adaptation.json").read_bytes())
    assert results["improved"] is False
    assert results["gain"]["low"] < results["gain"]["high"]
    assert "no better" in capsys.readouterr().out
    assert open_model("enhancer", tmp_path).card == open_model("enhancer", "default").card
    Pipeline(tmp_path, None).warm_up()


def test_the_check_uses_only_images_that_the_detector_was_not_trained_on(tmp_path, job):
    card = open_model("detector", "default").card
    with_val = load_splits([job[3]], card)
    assert (len(with_val.training), len(with_val.unseen)) == (10, 10)
    # Its `val` is its `train`.
    data = write_yolo(tmp_path / "reef", 10, (160, 90))
    assert len(load_splits([data], card).unseen) == 2
    splits = load_splits([data], replace(card, training=[{"data": ["reef: 10 train images"]}]))
    assert (len(splits.training), len(splits.unseen), len(splits.seen)) == (8, 0, 2)


def test_a_gain_on_too_few_images_is_not_kept_and_other_footage_is_another_job(
    tmp_path, job, sure_gain, quick_fit, capsys
):
    footage, out = shutil.copytree(job[1], tmp_path / "site"), tmp_path / "out"
    few = (
        "adapt",
        footage,
        "--data",
        write_yolo(tmp_path / "few", 10),
        "--out",
        out,
        *sure_gain,
    )
    assert uw(*few) == 0
    results = json.loads((out / "adaptation.json").read_bytes())
    assert results["gain"]["difference"] > 0
    assert results["improved"] is False
    assert "needs 8 labelled images" in capsys.readouterr().out
    assert open_model("enhancer", out).card == open_model("enhancer", sure_gain[1]).card
    cv2.imwrite(str(footage / "3.png"), cv2.imread(str(footage / "3.png"))[::-1])
    assert uw(*few) == 1
    assert "other footage" in capsys.readouterr().err


def test_what_cannot_work_is_refused_before_training(tmp_path, job, capsys):
    few, other = write_yolo(tmp_path / "few"), write_yolo(tmp_path / "other")
    (other / "data.yaml").write_text("train: images/train\nnames: [a, b, c, d]\n")
    for arguments, cause in [
        (job[:2], "--save-labels yolo"),
        ((*job[:3], few), "3 images with objects"),
        ((*job[:3], other), "classes that the detector lacks"),
        (("adapt", few / "images", *job[2:]), "too little footage"),
        ((*job, "--enhancer", "clahe"), "cannot be tuned"),
    ]:
        assert uw(*arguments, "--out", tmp_path / "out") == 1
        assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
