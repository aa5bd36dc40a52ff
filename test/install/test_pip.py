"""The package as pip's users get it: away from the checkout, with only its own requirements."""

import subprocess
import sys

import cv2
import pytest
from support.commands import read_lines
from support.installs import call, copy_checkout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A git repository of the working tree, a wheel built from it, and an empty environment."""
    folder = tmp_path_factory.mktemp("home")
    repository = copy_checkout(folder / "repository")
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org")
    for step in (("init", "-q"), ("add", "."), (*identity, "commit", "-qm", "Test")):
        call("git", *step, cwd=repository)
    call(sys.executable, "-m", "venv", "venv", cwd=folder)
    call("venv/bin/pip", "wheel", "-q", "--no-deps", repository, cwd=folder)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_with_its_models(home, camera, source):
    target = next(home.glob("*.whl")) if source == "wheel" else f"git+file://{home}/repository"
    call("venv/bin/pip", "install", "-q", target, cwd=home)
    cv2.imwrite(str(home / "frame.png"), camera.view(0).image_bgr)
    call("venv/bin/uw", "run", "frame.png", "--out", source, cwd=home)
    assert read_lines(home / source)[0]["detections"]
    assert "torch" not in call("venv/bin/pip", "list", cwd=home)
    training = subprocess.run(
        ["venv/bin/uw", "train", "enhancer", "--pairs", ".", "--out", "model"],
        cwd=home, capture_output=True, text=True,
    )  # fmt: skip
    assert "[train]" in training.stderr
    call("venv/bin/pip", "uninstall", "-qy", "uw_perception", cwd=home)


def test_the_eval_extra_writes_a_report(home, camera):
    call("venv/bin/pip", "install", "-q", f"{next(home.glob('*.whl'))}[eval]", cwd=home)
    cv2.imwrite(str(home / "frame.png"), camera.view(0).image_bgr)
    call("venv/bin/uw", "eval", "frame.png", "--out", "report", cwd=home)
    assert "Verdict" in (home / "report/report.html").read_text()
    assert "torch" not in call("venv/bin/pip", "list", cwd=home)
