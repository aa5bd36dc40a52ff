"""One voter's answers: a file that only grows, with a line for each."""

import json
import logging
import os
import random
import secrets
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from uw_perception.errors import InputError
from uw_perception.voting.poll import VOTES_FOLDER, Poll

log = logging.getLogger(__name__)
UNDO = "undo"
ANSWERS = {"pair": ("left", "right"), "verdict": ("yes", "no"), "score": tuple("12345")}


class Question(NamedTuple):
    """What a voter is asked about one image."""

    kind: str  # a key of ANSWERS
    image: str
    methods: tuple[str, ...]


class Vote(NamedTuple):
    """An answer to a question."""

    question: Question
    answer: str
    id: str = ""  # random, so that a copy can be told from agreement; version 0.1.0 wrote none

    @property
    def chosen(self) -> str:
        return self.question.methods[self.answer == "right"]


class Ballot:
    """One voter's answers. With `scored_images`, it asks for their scores from 1 to 5."""

    def __init__(
        self,
        poll: Poll,
        voter: str,
        scored_images: Sequence[str] | None = None,
        path: Path | None = None,
    ) -> None:
        self.poll, self.voter, self._is_scoring = poll, voter, scored_images is not None
        self.path = path or poll.folder / VOTES_FOLDER / f"{voter}.jsonl"
        self._images = poll.usable if scored_images is None else scored_images
        self.votes: list[Vote] = []
        self.history: list[Vote] = []  # with those that were undone
        images, lines = set(poll.images), self.path.read_bytes() if self.path.exists() else b""
        for number, line in enumerate(lines.splitlines(), 1):
            place = f"{self.path}, line {number},"
            try:
                vote = self._apply(json.loads(line))
            except (ValueError, KeyError, TypeError):
                # A power cut may tear the last line; its question is simply asked again.
                if line.strip():
                    log.warning("%s is not a whole vote, and is left out.", place)
                continue
            if vote and not (vote.question.image in images and self._fits(vote)):
                raise InputError(f"{place} is not a vote of the poll in {poll.folder}.")

    def _fits(self, vote: Vote) -> bool:
        kind, _, methods = vote.question
        is_whole = len(methods) == 1 + (kind == "pair") and vote.answer in ANSWERS.get(kind, ())
        return is_whole and all(method in self.poll.methods for method in methods)

    def _apply(self, fields: dict[str, Any]) -> Vote | None:
        if fields["answer"] == UNDO:
            if (index := self._last(fields.get("score"))) is not None:
                del self.votes[index]
            return None
        question = Question(str(fields["kind"]), str(fields["image"]), tuple(fields["methods"]))
        vote = Vote(question, fields["answer"], str(fields.get("id", "")))
        self.votes.append(vote)
        self.history.append(vote)
        return vote

    def _last(self, is_score: bool | None) -> int | None:
        """Comparisons and scores are undone apart; None stands for either."""
        for index in reversed(range(len(self.votes))):
            if is_score in (None, self.votes[index].question.kind == "score"):
                return index
        return None

    @property
    def can_undo(self) -> bool:
        return self._last(self._is_scoring) is not None

    @property
    def fits_its_name(self) -> bool:
        """Whether the comparisons are those that a voter of this name is asked."""
        return self.next_question()[1] == sum(v.question.kind != "score" for v in self.votes)

    def _questions(self, answers: dict[Question, Vote]) -> Iterator[Question]:
        for image in self._images:
            # Each voter has an order of their own, and the same one after a restart.
            rng = random.Random(f"{self.voter}/{image}")
            best, *others = rng.sample(list(self.poll.methods), len(self.poll.methods))
            if self._is_scoring:
                yield from (Question("score", image, (method,)) for method in (best, *others))
                continue
            for other in others:
                yield (question := Question("pair", image, tuple(rng.sample([best, other], 2))))
                best = answers[question].chosen
            yield Question("verdict", image, (best,))

    def next_question(self) -> tuple[Question | None, int, int]:
        """The first that has no answer, how many came before it, and how many there are."""
        answers = {vote.question: vote for vote in self.votes}
        total = len(self._images) * len(self.poll.methods)
        waiting = (
            (q, i, total) for i, q in enumerate(self._questions(answers)) if q not in answers
        )
        return next(waiting, (None, total, total))

    def answer(self, answer: str) -> bool:
        """Saves it, unless it does not fit the question."""
        question = self.next_question()[0]
        if answer == UNDO and self.can_undo:
            self._append({"answer": UNDO, "score": self._is_scoring})
        elif question and answer in ANSWERS[question.kind]:
            self._append({**question._asdict(), "answer": answer, "id": secrets.token_hex(8)})
        else:
            return False
        return True

    def _append(self, fields: dict[str, Any]) -> None:
        self.path.parent.mkdir(exist_ok=True)
        with self.path.open("a") as file:
            # The line break comes first, so that a torn line cannot swallow this one.
            file.write(f"\n{json.dumps(fields)}")
            file.flush()
            os.fsync(file.fileno())
        self._apply(fields)
