import shutil

import pytest
import yaml
from support.commands import ROOT, wait_until
from support.docs import PAGES, commands
from support.ros import launched

from uw_perception.runtime.models import open_model

LAUNCH = "ros2 launch uw_perception pipeline.launch.py"


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "test/support/yolo.onnx", "best.onnx")
    shutil.copytree(open_model("detector", "default").folder, "my_detector")
    for name in ("site_model", "my_gan"):
        shutil.copytree(open_model("enhancer", "default").folder, name)


@pytest.mark.parametrize(
    ("page", "pairs"),
    [pytest.param(p, pairs, id=" ".join(pairs)) for p in PAGES for pairs in commands(p, LAUNCH)],
)
def test_each_launch_starts_and_takes_its_pages_settings(tmp_path, peer, page, pairs):
    with launched(tmp_path, **dict(pair.split(":=") for pair in pairs)) as launch:
        wait_until(lambda: "Ready, on the" in launch.log, "the node")
        for node, name, value in commands(page, "ros2 param set"):
            assert peer.set(node, name, yaml.safe_load(value)).successful
