import json
import shutil
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.bags import write_bag
from support.commands import uw
from support.datasets import write_yolo

from uw_perception.detect.detections import Detections
from uw_perception.evaluation.detection.matching import GroundTruth, Matcher
from uw_perception.evaluation.replay.gallery import Picture, SpreadPictures, judged_boxes
from uw_perception.evaluation.report import plots
from uw_perception.runtime.models import open_model

CLASS_NAME = "<b>$海胆_$</b>&amp;"
FILE_NAME = '"><img src=x onerror=alert(1)>'
SHOWS_THE_CHOSEN = """document.getElementById("enhancer").value
    === document.querySelector(".slider [data-variant]:not([hidden])").innerText.trim()"""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    dataset = write_yolo(folder / "set", 2, (640, 360))
    for path in list(dataset.rglob("0.*")):
        path.rename(path.with_stem(FILE_NAME))
    detector, enhancer = (
        shutil.copytree(open_model(kind, "default").folder, folder / kind)
        for kind in ("detector", "enhancer")
    )
    card = json.loads((detector / "card.json").read_bytes())
    card["classes"][1], card["min_scores"] = CLASS_NAME, {}
    (detector / "card.json").write_text(json.dumps(card))
    assert uw("eval", dataset, "--out", folder, "--detector", detector, "--rename",
              f"echinus={CLASS_NAME}", "--enhancer", f"default,{enhancer}") == 0  # fmt: skip
    return folder / "report.html"


@pytest.mark.parametrize("width", [1366, 360])
def test_the_page_works_offline(browser, report, width):
    page = browser.new_page(viewport={"width": width, "height": 740}, offline=True)
    problems, requests = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda problem: problems.append(problem))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())

    assert page.locator("section").first.get_attribute("id") == "verdict"
    assert page.locator("#verdict li").first.bounding_box()["y"] < 500
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert CLASS_NAME in page.inner_text("#detection")
    assert FILE_NAME in page.inner_text("#compare")
    assert page.locator("#worst .box").count() > 5
    assert page.locator(".contents a").count() == page.locator("section").count()

    page.locator("#worst .enlarges:visible").first.click()
    assert page.locator("dialog img").bounding_box()["width"] >= 800
    page.keyboard.press("Escape")
    slider = page.locator(".slider").first
    halves = slider.screenshot()
    slider.locator("input").press("Home")
    assert slider.screenshot() != halves
    assert slider.evaluate("element => element.style.getPropertyValue('--at')") == "0%"
    assert not problems
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]

    page.select_option("#enhancer", index=1)
    page.goto("about:blank")
    page.go_back()
    page.wait_for_function(f"() => {SHOWS_THE_CHOSEN}")


def test_in_firefox(firefox, report):
    firefox.navigate(report.as_uri())
    firefox.find_element("css selector", "#enhancer option:last-child").click()
    firefox.navigate("about:blank")
    firefox.go_back()
    assert firefox.execute_script(f"return {SHOWS_THE_CHOSEN}")
    firefox.find_element("css selector", "#worst [data-variant]:not([hidden]) .enlarges").click()
    assert firefox.find_element("css selector", "dialog[open] img").rect["width"] >= 800


def test_each_kind_of_error_is_drawn_with_its_class():
    boxes_xyxy = np.float32([[x, 0, x + 10, 10] for x in (0, 20, 40, 60)])
    truth = GroundTruth(boxes_xyxy[:3], np.array([0, 0, 1]), np.zeros(3, bool))
    found = Detections(boxes_xyxy[[3, 0, 3, 1]], np.ones(4), ["unscored", "a", "b", "b"])
    drawn = judged_boxes(found, truth, Matcher(["a", "b"]))
    assert sorted((box.corners_xyxy[0], box.kind, box.text) for box in drawn) == [
        (0, "correct", "a"), (20, "misnamed", "a as b"), (40, "missed", "b"), (60, "false", "b"),
    ]  # fmt: skip


@given(st.integers(1, 5000), st.data())
def test_a_short_peak_is_kept_in_the_plot_and_among_the_pictures(count, data):
    values, pictures = np.zeros(count), SpreadPictures(8)
    values[peak := data.draw(st.integers(0, count - 1))] = 3
    for index, value in enumerate(values):
        pictures.consider_frame(index, (value,), partial(Picture, index, (1, 1), (), "", b""))
    kept = [picture.index for _, picture in pictures.ranked()]
    assert kept[0] == peak and min(count, 5) <= len(kept) <= 8
    x, drawn = plots.extremes(np.arange(count), values)
    assert (x[drawn.argmax()], drawn.max()) == (peak, 3)


def test_every_dive_has_its_timeline(tmp_path):
    for dive in range(13):
        write_bag(tmp_path / f"dives/{dive}", [np.zeros((20, 20, 3), np.uint8)])
    bare = ("--enhancer", "none", "--detector", "none", "--jobs", 1)
    assert uw("eval", tmp_path / "dives", *bare, "--out", tmp_path / "out") == 0
    assert (tmp_path / "out/report.html").read_text().count('alt="Measures over time') == 13
