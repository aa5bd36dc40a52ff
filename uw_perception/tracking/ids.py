"""Track ids that go on where an earlier process left off."""

import logging
import time
from collections.abc import Iterator
from pathlib import Path

from uw_perception.common.files import write_atomically

log = logging.getLogger(__name__)
BLOCK = 1000
# Messages hold an id in 32 bits.
LIMIT = 2**31
# More than any scene gives, so that ids taken from the clock stay ahead of those given out.
IDS_PER_S = 200


def lasting_ids(path: Path) -> Iterator[int]:
    """Each block of ids is noted in the file before it is used, so a crash repeats none."""
    try:
        last = int(path.read_text()) if path.exists() else 0
        write_atomically(path, b"%d" % last)
    except (OSError, ValueError) as error:
        log.warning("Track ids start from the clock, as %s cannot be used: %s", path, error)
        last = int(time.monotonic() * IDS_PER_S)
    while True:
        last %= LIMIT
        try:
            write_atomically(path, b"%d" % (last + BLOCK))
        except OSError:
            # The next process then finds the same fault, and goes by the clock.
            log.debug("%s cannot be written.", path)
        yield from range(last + 1, last + BLOCK + 1)
        last += BLOCK
