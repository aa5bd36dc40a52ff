"""All voters' answers, merged into a dataset of pairs and a challenging set."""

import json
import logging
import statistics
from collections import Counter, defaultdict
from typing import Any

from uw_perception.common.files import write_atomically
from uw_perception.frames.images import list_files
from uw_perception.voting.ballot import Ballot, Vote
from uw_perception.voting.poll import VOTES_FOLDER, Poll

log = logging.getLogger(__name__)
TALLY_NAME = "tally.json"
TALLY_FORMAT = 1


def _votes_by_voter(poll: Poll) -> list[list[Vote]]:
    """Without empty ballots, and without what one ballot has copied from another."""
    paths = list_files(poll.folder / VOTES_FOLDER, {".jsonl"})
    ballots = [Ballot(poll, path.stem, path=path) for path in paths]
    # An original is at least as long as its copy.
    ballots.sort(key=lambda each: (-len(each.history), not each.fits_its_name))
    counted, seen_ids = [], set[str]()
    for place, ballot in enumerate(ballots):
        votes, history = [v for v in ballot.votes if v.id not in seen_ids], ballot.history
        # Votes with no id are copies if they are another's, in an order not meant for this name.
        repeats = any(other.history[: len(history)] == history for other in ballots[:place])
        if repeats and not ballot.fits_its_name:
            votes = []
        if copied := len(ballot.votes) - len(votes):
            log.warning("%s: %d votes are copies, and are counted once.", ballot.path, copied)
        seen_ids |= {vote.id for vote in history if vote.id}
        counted += [votes] if votes else []
    return counted


def count_votes(poll: Poll) -> dict[str, Any]:
    verdicts: defaultdict[str, list[Vote]] = defaultdict(list)
    pair_wins: Counter[tuple[str, str]] = Counter()
    scores: defaultdict[str, list[int]] = defaultdict(list)
    voters = _votes_by_voter(poll)
    for votes in voters:
        # A renamed ballot is asked everything again, and only its last verdict holds.
        own = {vote.question.image: vote for vote in votes if vote.question.kind == "verdict"}
        for image, vote in own.items():
            verdicts[image].append(vote)
        for vote in votes:
            if vote.question.kind == "pair":
                pair_wins[vote.question.image, vote.chosen] += 1
            elif vote.question.kind == "score":
                scores[vote.chosen].append(int(vote.answer))

    references, challenging = {}, []
    for image, votes in ((image, verdicts[image]) for image in poll.images if verdicts[image]):
        satisfied = Counter(vote.chosen for vote in votes if vote.answer == "yes")
        if 2 * satisfied.total() < len(votes):
            challenging.append(image)
            continue
        # A tie goes to the method that satisfied more voters, then to the one that won more pairs.
        counts = Counter(vote.chosen for vote in votes)
        liked = {method: n for method, n in counts.items() if 2 * satisfied[method] >= n}
        references[image] = max(
            liked, key=lambda m: (liked[m], satisfied[m], pair_wins[image, m], m)
        )
    wins = Counter(references.values())
    return {
        "format": TALLY_FORMAT,
        "voters": len(voters),
        "share_percent": {m: round(100 * wins[m] / max(wins.total(), 1), 2) for m in poll.methods},
        "scores": {
            method: {"mean": statistics.fmean(given), "deviation": statistics.pstdev(given)}
            for method, given in scores.items()
        },
        "references": references,
        "challenging": challenging,
        "undecided": [image for image in poll.images if not verdicts[image]],
    }


def write_dataset(poll: Poll, tally: dict[str, Any]) -> None:
    challenging = set(tally["challenging"])
    for image in poll.images:
        method = tally["references"].get(image)
        for folder, wanted, source in (
            ("train/raw", method, None),
            ("train/reference", method, method),
            ("challenging", image in challenging, None),
        ):
            path = poll.folder / folder / f"{image}.png"
            if not wanted:
                path.unlink(missing_ok=True)
                continue
            content = poll.picture(image, source).read_bytes()
            if not path.exists() or path.read_bytes() != content:
                write_atomically(path, content)
    write_atomically(poll.folder / TALLY_NAME, json.dumps(tally, indent=1).encode())
