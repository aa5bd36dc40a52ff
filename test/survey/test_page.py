import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.commands import uw
from support.dives import answering, read_survey, write_flight

from uw_perception.survey import page as page_module

HOSTILE = '=</script><img src=x onerror="document.title=1">'


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory, flight):
    """The folder, and the mosaic's tiles."""
    folder, tiles = tmp_path_factory.mktemp("page"), []
    truths = (flight.truth(time_s)[0] for time_s in flight.times_s)
    boxes = (replace(t, labels=[n.replace("scallop", HOSTILE) for n in t.labels]) for t in truths)
    classes, mosaic_tiles = (
        ["holothurian", "echinus", HOSTILE, "starfish"],
        page_module.mosaic_tiles,
    )
    with answering(boxes, classes), pytest.MonkeyPatch.context() as patch:
        patch.setattr(page_module, "mosaic_tiles", lambda d: tiles.extend(mosaic_tiles(d)) or tiles)
        assert uw("survey", write_flight(folder / "dive", flight), "--out", folder / "out") == 0
    return folder / "out", tiles


@pytest.fixture
def page(browser, surveyed):
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or faults.append(r.url))
        page.goto((surveyed[0] / "survey.html").as_uri())
        yield page
        assert not faults


def totals(page):
    rows = page.locator("#totals tbody tr").all()
    return {name: cells for name, *cells in (r.locator("th, td").all_inner_texts() for r in rows)}


def test_the_mosaic_shows_the_seabed_where_it_lies(surveyed, flight):
    ground = flight.ground
    tile = min(
        surveyed[1], key=lambda t: np.hypot(t.x_m + t.side_m / 2 - 4, t.y_m + t.side_m / 2 + 1.92)
    )
    found = cv2.imdecode(np.frombuffer(tile.jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
    x_m, y_m = (start + (np.arange(256) + 0.5) * tile.side_m / 256 for start in tile[:2])
    maps = (np.float32(part * ground.px_per_m - 0.5) for part in np.meshgrid(x_m, -y_m))
    true = cv2.remap(cv2.cvtColor(ground.image_bgr, cv2.COLOR_BGR2GRAY), *maps, cv2.INTER_LINEAR)
    seen = found > 35
    assert seen.mean() > 0.5
    assert np.corrcoef(found[seen], true[seen])[0, 1] > 0.9


def test_the_page_agrees_with_the_summary_and_shows_names_as_text(page, surveyed):
    summary, rows = read_survey(surveyed[0])
    for name, (count, density, size_m, max_n) in totals(page).items():
        own = summary["classes"][name]
        assert (int(count), int(max_n)) == (own["count"], own["max_n"])
        expected = (own["density_per_m2"], own["size_m"]["median"])
        assert (float(density), float(size_m)) == pytest.approx(expected, rel=0.01)
    assert page.title() == "Survey of dive"
    assert page.locator(".map circle").count() == page.locator("#gallery img").count() == len(rows)
    assert page.locator("#sizes svg").count() == 4
    page.select_option("#filter", "echinus")
    page.select_option("#order", "-size_m")
    urchins = sorted(
        (r for r in rows if r["label"] == "echinus"), key=lambda r: -float(r["size_m"])
    )
    cards = page.locator("#gallery .card").all()
    assert [card.get_attribute("data-id") for card in cards] == [row["id"] for row in urchins]


def test_the_scale_bar_measures_the_map(page, surveyed):
    rows = read_survey(surveyed[0])[1]
    left_px, right_px = (
        box["x"] + box["width"] / 2
        for box in (page.locator(".map circle").nth(n).bounding_box() for n in (0, -1))
    )
    scale = page.locator(".scale")
    m_per_px = float(scale.inner_text().split()[0]) / scale.bounding_box()["width"]
    apart_m = float(rows[-1]["x_m"]) - float(rows[0]["x_m"])
    assert (right_px - left_px) * m_per_px == pytest.approx(apart_m, rel=0.01)


def test_corrections_change_the_totals_outlast_a_reload_and_are_saved(page, surveyed):
    rows, before = read_survey(surveyed[0])[1], totals(page)
    urchins = [row["id"] for row in rows if row["label"] == "echinus"]
    page.locator(".map circle").nth(int(urchins[0]) - 1).click()
    page.locator(".chosen-card select").select_option("starfish")
    for number in urchins[2:]:
        page.locator(f"#gallery [data-id='{number}'] button").click()
    page.reload()
    after = totals(page)
    assert (after["echinus"][0], after["echinus"][3]) == ("1", "1")
    assert int(after["starfish"][0]) == int(before["starfish"][0]) + 1
    with page.expect_download() as download:
        page.click("#save")
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        saved = list(csv.DictReader(file))
    expected = [
        (row["id"], "starfish" if row["id"] == urchins[0] else row["label"], float(row["x_m"]))
        for row in rows
        if row["id"] not in urchins[2:]
    ]
    assert [(row["id"], row["label"], float(row["x_m"])) for row in saved] == expected
    assert f"'{HOSTILE}" in {row["label"] for row in saved}
