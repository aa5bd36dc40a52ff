import re
from contextlib import contextmanager

import cv2
import numpy as np

from support.commands import start_uw, uw
from uw_perception.voting.poll import read_poll

LEVELS = {"raw": 10, "dark": 60, "middle": 120, "bright": 200}
METHODS = ("dark", "middle", "bright")


def write_greys(folder, images="ab"):
    """Each method's pictures are one grey, so that a test can tell which it is shown."""
    for name, level in LEVELS.items():
        (folder / name).mkdir()
        for image in images:
            cv2.imwrite(str(folder / name / f"{image}.png"), np.full((30, 40, 3), level, np.uint8))
    return ",".join(str(folder / name) for name in METHODS)


def write_poll(folder):
    methods = write_greys(folder)
    assert uw("vote", folder / "raw", "--enhancer", methods, "--out", folder / "p", "--tally") == 0
    return read_poll(folder / "p")


@contextmanager
def serving(poll, *options):
    with start_uw("vote", "--out", poll.folder, *options) as process:
        try:
            url = next(m[0] for line in process.stdout if (m := re.search(r"http\S+", line)))
            yield url, process
        finally:
            process.kill()
