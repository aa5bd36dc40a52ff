"""All voters' answers, merged into a dataset of pairs and a challenging set."""

import json
import statistics
from collections import Counter, defaultdict
from typing import Any

from uw_perception.common.files import write_atomically
from uw_perception.frames.images import list_files
from uw_perception.voting.ballot import VOTES_FOLDER, Vote, read_votes
from uw_perception.voting.poll import Poll

TALLY_NAME = "tally.json"
TALLY_FORMAT = 1


def count_votes(poll: Poll) -> dict[str, Any]:
    verdicts: defaultdict[str, list[Vote]] = defaultdict(list)
    pair_wins: Counter[tuple[str, str]] = Counter()
    scores: defaultdict[str, list[int]] = defaultdict(list)
    paths = list_files(poll.folder / VOTES_FOLDER, {".jsonl"})
    for vote in (vote for path in paths for vote in read_votes(path, poll)):
        if vote.question.kind == "verdict":
            verdicts[vote.question.image].append(vote)
        elif vote.question.kind == "pair":
            pair_wins[vote.question.image, vote.chosen] += 1
        else:
            scores[vote.chosen].append(int(vote.answer))

    references, challenging = {}, []
    for image, votes in ((image, verdicts[image]) for image in poll.images if verdicts[image]):
        satisfied = Counter(vote.chosen for vote in votes if vote.answer == "yes")
        if 2 * satisfied.total() < len(votes):
            challenging.append(image)
            continue
        # A tie goes to the method that satisfied more voters, then to the one that won more pairs.
        counts = Counter(vote.chosen for vote in votes)
        references[image] = max(
            (n, satisfied[m], pair_wins[image, m], m) for m, n in counts.items()
        )[-1]
    wins = Counter(references.values())
    return {
        "format": TALLY_FORMAT,
        "voters": len(paths),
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
