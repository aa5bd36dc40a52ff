"""Tables of text, for a terminal and a page alike, and for a spreadsheet."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence
from typing import BinaryIO, NamedTuple

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class TextTable(NamedTuple):
    """Rows of formatted cells. The first cell of a row names it."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]

    def plain(self) -> str:
        lines = [self.headings, *self.rows]
        first, *widths = (max(map(len, cells)) for cells in zip(*lines, strict=True))
        return "\n".join(
            "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in lines
        )


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that looks like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell


def write_csv(file: BinaryIO, headings: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Give numbers as numbers: every string stays text."""
    # With the byte order mark, Excel reads it as UTF-8.
    writer = csv.writer(
        codecs.getwriter("utf-8-sig")(file, "replace"), quoting=csv.QUOTE_NONNUMERIC
    )
    writer.writerow(headings)
    writer.writerows(map(_as_text, row) for row in rows)


def csv_bytes(headings: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    write_csv(content := io.BytesIO(), headings, rows)
    return content.getvalue()
