import json
import shutil

import pytest
from support.commands import uw
from support.polls import write_greys, write_poll

from uw_perception.datasets.pairs import read_pairs
from uw_perception.voting.ballot import Ballot
from uw_perception.voting.poll import read_poll
from uw_perception.voting.tally import count_votes


@pytest.fixture
def poll(tmp_path):
    return write_poll(tmp_path)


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
        (("--enhancer", "clahe,dcp", "--out", poll.folder), "it lacks: clahe, dcp"),
        (("--out", tmp_path / "dark"), "not empty"),
        (("--enhancer", "clahe", "--out", tmp_path / "new"), "at least two"),
    ]:
        assert uw("vote", tmp_path / "raw", "--tally", *arguments) == 1
        assert cause in capsys.readouterr().err
    (tmp_path / "raw/b.png").rename(tmp_path / "raw/c.png")
    assert uw("vote", tmp_path / "raw", "--tally", "--out", poll.folder) == 1
    assert "Images that it lacks: c. Its images that are gone: b." in capsys.readouterr().err


def test_a_picture_that_its_choosers_rejected_is_never_the_reference(poll):
    for voter, favourite, verdict in zip(
        "wxyz", (0, 0, 1, 2), ("no", "no", "yes", "yes"), strict=True
    ):
        vote(poll, voter, favourite, [verdict] * 2)
    assert set(count_votes(poll)["references"].values()) <= set(poll.methods[1:])
    assert len(count_votes(poll)["references"]) == 2


@pytest.mark.parametrize("has_ids", [True, False], ids=["today's", "of 0.1.0"])
def test_empty_and_copied_ballots_are_no_voters(poll, has_ids):
    votes = poll.folder / "votes"
    for voter in ("first", "second"):
        vote(poll, voter, 0, ["yes", "yes"])
        if not has_ids:
            path = votes / f"{voter}.jsonl"
            lines = [json.loads(line) for line in path.read_text().split("\n")[1:]]
            path.write_text(
                "".join(f"\n{json.dumps({k: v[k] for k in v if k != 'id'})}" for v in lines)
            )
    (votes / "empty.jsonl").touch()
    shutil.copy(votes / "first.jsonl", votes / "first (copy).jsonl")
    earlier = (votes / "second.jsonl").read_text().splitlines()[:-1]
    (votes / "backup.jsonl").write_text("\r\n".join(earlier), "utf-8-sig")
    assert count_votes(poll)["voters"] == 2


def test_comparisons_and_scores_are_undone_apart(poll):
    vote(poll, "voter", 0, ["yes", "no"])
    assert Ballot(poll, "voter", ["b"]).answer("4")
    assert Ballot(poll, "voter").answer("undo")
    assert Ballot(poll, "voter").next_question()[0].kind == "verdict"
    assert len(count_votes(poll)["scores"]) == 1
    assert Ballot(poll, "voter", ["b"]).answer("undo")
    assert not Ballot(poll, "voter", ["b"]).answer("undo")


def test_an_undo_of_0_1_0_takes_back_the_last_answer(poll):
    vote(poll, "voter", 0, ["yes", "no"])
    with (poll.folder / "votes/voter.jsonl").open("a") as file:
        file.write('\n{"answer": "undo"}')
    assert count_votes(poll)["undecided"] == ["b"]


@pytest.mark.parametrize("mended", [True, False], ids=["mended", "deleted"])
def test_an_unreadable_image_is_left_out_and_blocks_nothing(tmp_path, capsys, mended):
    raw, out = tmp_path / "raw", tmp_path / "p"
    command = ("vote", raw, "--enhancer", write_greys(tmp_path, "abc"), "--out", out, "--tally")
    (raw / "a.png").write_bytes(b"ruined")
    assert uw(*command) == 0
    assert "Left out, as a picture is missing: a." in capsys.readouterr().out
    vote(read_poll(out), "voter", 2, ["yes", "yes"])
    shutil.copy(raw / "b.png", raw / "a.png") if mended else (raw / "a.png").unlink()
    assert uw(*command) == 0
    assert read_poll(out).usable == (["a", "b", "c"] if mended else ["b", "c"])
    assert list(count_votes(read_poll(out))["references"]) == ["b", "c"]


def test_a_poll_with_no_usable_image_can_be_started_again(tmp_path):
    methods, bad = write_greys(tmp_path), tmp_path / "bad"
    bad.mkdir()
    (bad / "x.png").touch()
    for images, status in ((bad, 1), (tmp_path / "raw", 0)):
        assert (
            uw("vote", images, "--enhancer", methods, "--out", tmp_path / "p", "--tally") == status
        )
