import re
import shlex

from support.commands import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def commands(page, start):
    """The arguments of each line that starts so."""
    lines = re.findall(rf"^{start} (.+)", page.read_text(), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]
