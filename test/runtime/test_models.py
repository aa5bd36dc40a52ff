import json
import logging
import platform
import shutil
import sys

import pytest

from uw_perception import Pipeline
from uw_perception.errors import BackendError, ModelError
from uw_perception.runtime import selection
from uw_perception.runtime.models import open_model

GRAPH = "cpu_int8.onnx" if platform.machine() == "x86_64" else "cpu.onnx"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(open_model("detector", "default").folder, tmp_path / "mödel")


def edit_card(folder, **changes):
    path = folder / "card.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


@pytest.mark.parametrize(
    ("kind", "name"), [("detector", "default"), ("enhancer", "default"), ("enhancer", "waternet")]
)
def test_shipped_models_are_whole_and_say_where_they_came_from(kind, name):
    model = open_model(kind, name)
    assert all(map(model.read, model.card.sha256))
    assert model.card.scores
    for run in model.card.training:
        assert run["command"].startswith(("uw train ", "python scripts/average_detectors.py "))
        assert "Research use only" in run["terms"]


def test_a_teams_own_keys_survive_reading_and_writing(folder):
    edit_card(folder, notes={"dive": [12]}, unknown_keys="ours")
    before = json.loads((folder / "card.json").read_bytes())
    open_model("detector", folder).card.write(folder)
    assert json.loads((folder / "card.json").read_bytes()).items() >= before.items()


def test_the_cards_thresholds_hold_until_min_score_replaces_them(folder):
    edit_card(folder, min_scores={"echinus": 0.7})
    own = Pipeline(None, folder, "cpu")
    assert (own.min_scores["echinus"], own.min_scores["starfish"]) == (0.7, 0.3)
    assert set(own.with_options(min_score=0.1).min_scores.values()) == {0.1}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (shutil.rmtree, "neither a model folder nor one of: default, none"),
        (lambda f: (f / "card.json").unlink(), "no readable card.json"),
        (lambda f: (f / "card.json").write_text('{"format": 1'), "card.json is damaged"),
        (lambda f: (f / "card.json").write_text("[]"), "card.json is damaged"),
        (lambda f: (f / GRAPH).unlink(), f"{GRAPH} cannot be read"),
        (lambda f: (f / GRAPH).write_bytes(b"\x08"), f"{GRAPH} is damaged"),
        (lambda f: edit_card(f, format=99), "newer"),
        (lambda f: edit_card(f, classes=["one"]), "each class"),
        (lambda f: edit_card(f, input_wh=[320, 320]), "input_wh"),
    ],
)
def test_a_damaged_model_gets_one_sentence(folder, damage, cause):
    damage(folder)
    with pytest.raises(ModelError, match=cause) as caught:
        Pipeline(None, folder, "cpu")
    assert "\n" not in str(caught.value)


def test_a_detector_is_not_an_enhancer(folder):
    with pytest.raises(ModelError, match="given as the enhancer"):
        Pipeline(folder, None)


def test_asking_for_tensorrt_never_falls_back(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(BackendError, match="TensorRT cannot be imported"):
        Pipeline(backend="tensorrt")


@pytest.mark.parametrize(("has_gpu", "level"), [(False, logging.INFO), (True, logging.WARNING)])
def test_auto_says_why_it_took_the_cpu(monkeypatch, caplog, has_gpu, level):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setattr(selection, "has_nvidia_gpu", lambda: has_gpu)
    caplog.set_level(logging.INFO, "uw_perception")
    assert Pipeline(None, None).backend == "cpu"
    assert [(r.levelno, "Using the CPU" in r.message) for r in caplog.records] == [(level, True)]
