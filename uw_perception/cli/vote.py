"""Choose reference images by comparing pairs in a browser, and write them as a dataset."""

import argparse
import re
from pathlib import Path

from uw_perception.cli.options import SEVERAL_ENHANCERS, comma_separated, within
from uw_perception.errors import InputError


def _voter(text: str) -> str:
    if not re.fullmatch(r"\w[\w -]{0,59}", text):
        raise argparse.ArgumentTypeError("may hold up to 60 letters, digits, spaces, _ and -")
    return text.casefold()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", type=Path, nargs="?", metavar="IMAGES", help="raw images; needed the first time")
    add(
        "--out", type=Path, required=True, metavar="DIR", help="the poll, its votes and the dataset"
    )
    add("--enhancer", type=comma_separated, default=(), help=f"{SEVERAL_ENHANCERS} (all)")
    add("--voter", type=_voter, default="voter", help="a name for each person (%(default)s)")
    add("--port", type=within(int, 0, 65535), default=0, help="on 127.0.0.1 (any free one)")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--score", action="store_true", help="score the challenging images from 1 to 5")
    add("--tally", action="store_true", help="only merge the votes and write the dataset")


def run(arguments: argparse.Namespace) -> None:
    from uw_perception.voting.ballot import Ballot
    from uw_perception.voting.poll import listed, prepare_poll, read_poll
    from uw_perception.voting.session import serve
    from uw_perception.voting.tally import count_votes, write_dataset

    a = arguments
    poll = prepare_poll(a.images, a.enhancer, a.out) if a.images else read_poll(a.out)
    if not poll.usable:
        raise InputError(f"{a.out} lacks its pictures; give IMAGES again to make them.")
    if left_out := poll.left_out():
        print(f"Left out, as a picture is missing: {listed(left_out)}. Give IMAGES to try again.")
    if not a.tally:
        scored = count_votes(poll)["challenging"] if a.score else None
        if scored == []:
            raise InputError("No image is in the challenging set, so there is nothing to score.")
        serve(Ballot(poll, a.voter, scored), a.port)
    write_dataset(poll, tally := count_votes(poll))
    counts = (f"{len(tally[key])} {key}" for key in ("references", "challenging", "undecided"))
    print(f"\n{a.out}: {', '.join(counts)}; voters {tally['voters']}")
    for method, share in sorted(tally["share_percent"].items(), key=lambda item: -item[1]):
        score = tally["scores"].get(method)
        text = "  score {mean:.2f} ± {deviation:.2f}".format(**score) if score else ""
        print(f"{share:6.1f}%  {method}{text}")
