"""The docs' commands, on simulated data under the names that the docs use."""

import argparse
import re
import shutil

import cv2
import pytest
from support.bags import write_bag
from support.commands import ROOT, uw
from support.datasets import write_pairs, write_yolo
from support.docs import PAGES, commands

from uw_perception.cli.main import build_parser
from uw_perception.frames.images import read_image_bgr
from uw_perception.runtime.models import open_model

ONE_STEP = ("--steps", 1, "--batch-size", 2)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    home = tmp_path_factory.mktemp("docs")
    dataset = write_yolo(home / "my_dataset", 16, (160, 90))
    pairs = write_pairs(home / "my_pairs", 2) / "train"
    frames_bgr = [read_image_bgr(dataset / f"images/train/{i}.png") for i in range(16)]
    bag = write_bag(home / "dives" / "one", frames_bgr)
    (home / "labels").mkdir()
    video = cv2.VideoWriter(str(home / "dive.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 1, (160, 90))
    for frame_bgr in frames_bgr * 10:
        video.write(frame_bgr)
    video.release()
    copies = {
        "vehicle.yaml": ROOT / "config/pipeline.yaml",
        "dive.mcap": bag / "one.mcap",
        "site.mcap": bag / "one.mcap",
        "labels/000000.txt": dataset / "labels/train/0.txt",
        "labels/data.yaml": dataset / "data.yaml",
        "duo": dataset,
        "in_air": dataset,
        "raw": pairs / "raw",
        "reference": pairs / "reference",
        "from_dive_plus": pairs / "reference",
        "my_model": open_model("enhancer", "default").folder,
        "best.onnx": ROOT / "test/support/yolo.onnx",
    }
    for name, source in copies.items():
        (shutil.copytree if source.is_dir() else shutil.copy)(source, home / name)
    return home


def vote_left(ballot, _):
    while question := ballot.next_question()[0]:
        ballot.answer("left" if question.kind == "pair" else "yes")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def options(parser):
    for action in parser._actions:
        yield from action.option_strings
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from options(command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize("page", [p for p in PAGES if commands(p, "uw")], ids=lambda p: p.name)
def test_a_pages_commands_run_in_their_order(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "home"))
    monkeypatch.setattr("uw_perception.voting.session.serve", vote_left)
    monkeypatch.setattr("uw_perception.adapt.site_water.STEPS", 2)
    for arguments in commands(page, "uw"):
        # A live camera has no end. test/frames runs those against senders on loopback.
        if any("://" in argument for argument in arguments):
            continue
        assert uw(*arguments, *ONE_STEP * (arguments[0] in ("train", "adapt"))) == 0, arguments


def test_the_python_examples_run(camera):
    pattern = re.compile(r"```python\n(.*?)```", re.DOTALL)
    examples = [code for page in PAGES for code in pattern.findall(page.read_text())]
    assert examples
    for code in examples:
        exec(code, dict.fromkeys(("image_bgr", "reference_bgr"), camera.view(0).image_bgr))


def test_the_reference_has_each_option_and_no_other():
    listed = set(re.findall(r"`(--[a-z-]+)`", (ROOT / "docs/commands.md").read_text()))
    assert listed == set(options(build_parser())) - {"-h", "--help"}
