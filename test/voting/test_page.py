import http.client
import json
import re
import signal
from urllib.parse import urlsplit

import pytest
from support.commands import uw
from support.polls import LEVELS, METHODS, serving, write_poll

from uw_perception.datasets.pairs import read_pairs
from uw_perception.voting.ballot import Ballot

BRIGHTNESS = """[...document.images].map(image => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(image, 0, 0);
    return canvas.getImageData(0, 0, 1, 1).data[0];
})"""


@pytest.fixture
def poll(tmp_path):
    return write_poll(tmp_path)


def press(page, key):
    turn = page.wait_for_selector("body[data-turn]").get_attribute("data-turn")
    page.keyboard.press(key)
    page.wait_for_selector(f'body[data-turn="{int(turn) + 1}"]')


def choose_the_brighter(page):
    page.wait_for_selector("body[data-turn]")
    raw, left, right = page.evaluate(BRIGHTNESS)
    assert raw == LEVELS["raw"]
    press(page, "ArrowLeft" if left > right else "ArrowRight")
    return max(left, right)


def test_a_whole_poll_by_keyboard_with_a_kill_in_the_middle(browser, poll):
    page, problems = browser.new_page(), []
    page.on("pageerror", problems.append)
    with serving(poll) as (url, _):
        page.goto(url)
        winner = choose_the_brighter(page)
        assert winner in page.evaluate(BRIGHTNESS)
        assert not any(method in page.content() for method in METHODS)
    with (poll.folder / "votes/voter.jsonl").open("a") as file:
        file.write('\n{"kind": "pa')
    with serving(poll) as (url, process):
        page.goto(url)
        choose_the_brighter(page)
        assert page.inner_text("#count") == "2 of 6."
        for key in ("n", "Backspace", "y"):
            press(page, key)
        choose_the_brighter(page)
        choose_the_brighter(page)
        press(page, "n")
        assert "All done" in page.inner_text("h1")
        process.terminate()
        assert re.search(r"100\.0% .*bright", process.communicate()[0])
    ((raw, reference),) = read_pairs(poll.folder, "train")
    assert (raw.max(), reference.min()) == (LEVELS["raw"], LEVELS["bright"])
    assert [path.name for path in (poll.folder / "challenging").iterdir()] == ["b.png"]

    with serving(poll, "--score") as (url, process):
        page.goto(url)
        for _ in METHODS:
            page.wait_for_selector("body[data-turn]")
            press(page, str(page.evaluate(BRIGHTNESS)[1] // 40))
        process.terminate()
        process.wait()
    scores = json.loads((poll.folder / "tally.json").read_bytes())["scores"]
    assert [scores[method]["mean"] for method in poll.methods] == [1, 3, 5]
    assert not problems


def test_it_serves_only_its_pictures_and_takes_each_answer_once(poll, capsys):
    with serving(poll) as (url, _):
        address = urlsplit(url)
        assert address.hostname == "127.0.0.1"

        def status(path, method="GET"):
            connection = http.client.HTTPConnection(address.netloc, timeout=10)
            connection.request(method, path)
            return connection.getresponse().status

        assert status(f"{address.path}picture/0/2") == 200
        outside = (
            "picture/0/3",
            "../poll.json",
            "poll.json",
            "picture/0/../../poll.json",
            "server.py",
        )
        assert {status(address.path + route) for route in outside} == {404}
        assert (status("/picture/0/0"), status("/answer/0/left", "POST")) == (404, 404)
        for _ in range(2):
            status(f"{address.path}answer/0/left", "POST")
        assert uw("vote", "--out", poll.folder) == 1
        assert "voting already" in capsys.readouterr().err
    assert Ballot(poll, "voter").next_question()[1] == 1


def test_an_older_tab_is_told_and_a_double_click_is_one_answer(browser, poll):
    with serving(poll, "--voter", "Second Diver") as (url, _):
        page, older = browser.new_page(), browser.new_page()
        for each in (page, older):
            each.goto(url)
            each.wait_for_selector("body[data-turn]")
        assert page.inner_text("#voter") == "second diver"
        assert page.is_disabled("#undo")
        page.click("#answers button")
        page.wait_for_selector('body[data-turn="1"]')
        # As a slow double click ends, when the next question is already there.
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        assert page.get_attribute("body", "data-turn") == "1"

        press(older, "ArrowRight")
        assert "not saved" in older.inner_text("#problem")
        assert [vote.answer for vote in Ballot(poll, "second diver").votes] == ["left"]


def test_zoom_needs_no_keyboard_and_stays_on_the_picture(browser, poll):
    with serving(poll) as (url, _):
        page = browser.new_page(viewport={"width": 360, "height": 740}, has_touch=True)
        page.goto(url)
        page.wait_for_selector("body[data-turn]")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        view = page.locator(".view").last
        view.tap(position={"x": 2, "y": 2})
        for corner in page.locator("figure").all():
            corner.hover(position={"x": 1, "y": 1})
            outer, inner = view.locator("img").bounding_box(), view.bounding_box()
            assert outer["width"] == pytest.approx(3 * inner["width"], abs=1)
            assert inner["width"] / inner["height"] == pytest.approx(4 / 3, abs=0.02)
            assert outer["y"] <= inner["y"] <= outer["y"] + 2 * inner["height"] + 1
        page.tap("#zoom")
        assert view.locator("img").bounding_box() == view.bounding_box()


def test_a_hung_stopped_or_restarted_server_is_named(browser, poll):
    def problem_after(action):
        action()
        return page.wait_for_selector("#problem:visible").inner_text()

    page = browser.new_page()
    with serving(poll) as (url, process):
        page.goto(url)
        page.wait_for_selector("body[data-turn]")
        process.send_signal(signal.SIGSTOP)
        hung = problem_after(lambda: page.keyboard.press("ArrowLeft"))
        assert "does not answer" in hung and "may not be saved" in hung
    assert "has stopped" in problem_after(lambda: page.click("#retry"))
    with serving(poll, "--port", urlsplit(url).port):
        assert "was restarted" in problem_after(lambda: page.click("#retry"))


def test_in_firefox(firefox, poll):
    with serving(poll) as (url, _):
        firefox.navigate(url)
        for turn in range(3):
            firefox.find_element("css selector", f'[data-turn="{turn}"] #answers button').click()
        firefox.find_element("css selector", '[data-turn="3"] .view').click()
        firefox.find_element("css selector", ".zoomed")
    assert [vote.answer for vote in Ballot(poll, "voter").votes] == ["left", "left", "yes"]
