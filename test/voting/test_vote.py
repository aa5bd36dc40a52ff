import http.client
import json
import re
from contextlib import contextmanager
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from support.commands import start_uw, uw

from uw_perception.datasets.pairs import read_pairs
from uw_perception.voting.ballot import Ballot
from uw_perception.voting.poll import read_poll

LEVELS = {"raw": 10, "dark": 60, "middle": 120, "bright": 200}
METHODS = ("dark", "middle", "bright")
BRIGHTNESS = """[...document.images].map(image => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.drawImage(image, 0, 0);
    return canvas.getImageData(0, 0, 1, 1).data[0];
})"""


@pytest.fixture
def poll(tmp_path):
    """Each method's pictures are one grey, so that a test can tell which it is shown."""
    for name, level in LEVELS.items():
        (tmp_path / name).mkdir()
        for image in "ab":
            cv2.imwrite(
                str(tmp_path / name / f"{image}.png"), np.full((30, 40, 3), level, np.uint8)
            )
    methods = ",".join(str(tmp_path / name) for name in METHODS)
    assert (
        uw("vote", tmp_path / "raw", "--enhancer", methods, "--out", tmp_path / "p", "--tally") == 0
    )
    return read_poll(tmp_path / "p")


@contextmanager
def serving(poll, *options):
    with start_uw("vote", "--out", poll.folder, *options) as process:
        try:
            yield (
                next(m[0] for line in process.stdout if (m := re.search(r"http\S+", line))),
                process,
            )
        finally:
            process.kill()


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


def vote(poll, voter, favourite, verdicts):
    ballot, verdicts = Ballot(poll, voter), iter(verdicts)
    while question := ballot.next_question()[0]:
        is_left = question.methods[0] == poll.methods[favourite]
        ballot.answer(next(verdicts) if question.kind == "verdict" else ("right", "left")[is_left])


def test_voters_are_merged_by_majority(poll):
    def tally():
        assert uw("vote", "--out", poll.folder, "--tally") == 0
        return json.loads((poll.folder / "tally.json").read_bytes())

    vote(poll, "first", 0, ["yes", "yes"])
    vote(poll, "second", 1, ["yes", "no"])
    # Half dissatisfied is not more than half, and the tie goes to the choice that satisfied.
    assert tally()["references"]["b"] == poll.methods[0]
    vote(poll, "third", 1, ["no", "no"])
    assert (tally()["references"], tally()["challenging"]) == ({"a": poll.methods[1]}, ["b"])
    assert list(tally()["share_percent"].values()) == [0, 100, 0]
    assert len(list(read_pairs(poll.folder, "train"))) == 1


def test_a_poll_never_changes_under_its_votes(poll, tmp_path, capsys):
    for arguments, cause in [
        (("--enhancer", "clahe,dcp", "--out", poll.folder), "other images or methods"),
        (("--out", tmp_path / "dark"), "not empty"),
        (("--enhancer", "clahe", "--out", tmp_path / "new"), "at least two"),
    ]:
        assert uw("vote", tmp_path / "raw", "--tally", *arguments) == 1
        assert cause in capsys.readouterr().err


def test_eval_compares_a_method_with_another_programs_folder(poll, tmp_path):
    (tmp_path / "bright/b.png").unlink()
    assert uw("eval", tmp_path / "raw", "--reference", tmp_path / "middle", "--out", tmp_path / "e",
              "--enhancer", f"clahe,{tmp_path / 'bright'}") == 0  # fmt: skip
    results = json.loads((tmp_path / "e/results.json").read_bytes())
    outside = results["variants"][str(tmp_path / "bright")]
    assert (outside["frames"], outside["quality"]["mse"], outside["latency_ms"]) == (1, 80**2, {})
    assert "has no picture called b" in str(results["inputs"][0]["notes"])
    assert "trained on the output of default" in str(results["verdict"])
