import json
import shutil

import pytest
from support.commands import uw
from support.datasets import write_yolo

from uw_perception.runtime.models import open_model

CLASS_NAME = "<b>$海胆_$</b>&amp;"
FILE_NAME = '"><img src=x onerror=alert(1)>'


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
    card["classes"][1] = CLASS_NAME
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

    slider = page.locator(".slider").first
    halves = slider.screenshot()
    slider.locator("input").press("Home")
    assert slider.screenshot() != halves
    assert slider.evaluate("element => element.style.getPropertyValue('--at')") == "0%"
    page.select_option("#enhancer", index=1)
    assert [image.is_visible() for image in slider.locator("img").all()] == [True, False, True]
    assert not problems
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]
