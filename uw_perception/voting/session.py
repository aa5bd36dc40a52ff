"""One voter at the page: what it is shown, and which answers count."""

from uw_perception.common.files import lock_or_refuse
from uw_perception.pages.server import LocalServer, Reply, json_reply
from uw_perception.pages.templates import render
from uw_perception.voting.ballot import Ballot


class VotingSession:
    """Each question has a turn, so that an answer counts only for the one that was on screen."""

    def __init__(self, ballot: Ballot) -> None:
        self._ballot = ballot
        # All are kept, as a tab may ask for its pictures after another has answered.
        self._turns = [ballot.next_question()]

    def respond(self, request: list[str]) -> Reply | None:
        ballot, turns = self._ballot, self._turns
        match request:
            case ["GET", ""]:
                scripts = ["pages/server.js", "voting/page.js"]
                return Reply(render("voting/page.html", scripts, served=True, voter=ballot.voter))
            case ["GET", "state"]:
                return self._state(refused=False)
            case ["POST", "answer", turn, answer]:
                if saved := turn == str(len(turns) - 1) and ballot.answer(answer):
                    turns.append(ballot.next_question())
                return self._state(refused=not saved)
            case ["GET", "picture", turn, slot] if turn.isdecimal() and int(turn) < len(turns):
                # The route tells nothing of the method.
                if question := turns[int(turn)][0]:
                    methods = dict(zip("012", (None, *question.methods), strict=False))
                    if slot in methods:
                        path = ballot.poll.picture(question.image, methods[slot])
                        return Reply(path.read_bytes(), "image/png")
        return None

    def _state(self, refused: bool) -> Reply:
        question, done, total = self._turns[-1]
        return json_reply(
            turn=len(self._turns) - 1,
            kind=question.kind if question else "finished",
            done=done,
            total=total,
            can_undo=self._ballot.can_undo,
            refused=refused,
        )


def serve(ballot: Ballot, port: int) -> None:
    ballot.path.parent.mkdir(exist_ok=True)
    with ballot.path.open("a") as file:
        lock_or_refuse(file.fileno(), f"'{ballot.voter}' is voting already; give another --voter.")
        server = LocalServer(VotingSession(ballot).respond, port)
        _, done, total = ballot.next_question()
        server.serve_until_stopped(
            f"Open {server.url} and vote as '{ballot.voter}', who has answered {done} of {total}. "
            "Each vote is saved; Ctrl-C ends."
        )
