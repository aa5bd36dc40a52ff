"""Reads a CSV file of a vehicle's positions, attitudes and altitudes."""

import codecs
import csv
import io
import logging
import math
import re
from array import array
from datetime import datetime, timezone
from pathlib import Path
from typing import NamedTuple

import numpy as np

from uw_perception.common.arrays import Floats
from uw_perception.errors import InputError

log = logging.getLogger(__name__)
MAX_BYTES = 1 << 29
# Each column's other names, in lower case and with only their letters.
COLUMNS = {
    "time_s": "t time timestamp stamp seconds datetime utc timeutc",
    "image": "file filename name photo imagename",
    "x_m": "x east eastm easting",
    "y_m": "y north northm northing",
    "z_m": "z",
    "depth_m": "depth",
    "latitude": "lat latdeg latitudedeg",
    "longitude": "lon long lng londeg longitudedeg",
    "altitude_m": "altitude alt altm",
    "heading_deg": "heading hdg",
    "yaw_deg": "yaw",
    "pitch_deg": "pitch",
    "roll_deg": "roll",
}
RADIANS = {f"{angle}rad": f"{angle}_deg" for angle in ("heading", "yaw", "pitch", "roll")}
NAMES = RADIANS | {
    alias: name
    for name, rest in COLUMNS.items()
    for alias in (name.replace("_", ""), *rest.split())
}
NEEDED = (
    (["time_s"], ["image"]),
    (["x_m", "y_m"], ["latitude", "longitude"]),
    (["heading_deg"], ["yaw_deg"]),
    (["altitude_m"],),
)
# An empty cell here does not spoil its row.
MAY_BE_EMPTY = ("altitude_m", "latitude", "longitude")


class NavigationTable(NamedTuple):
    """The usable rows of a navigation file."""

    path: Path
    columns: dict[str, Floats]
    images: list[str]  # none if it has no such column
    row_count: int  # with the rows that were left out


def read_navigation(path: Path) -> NavigationTable:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MB.")
    content = path.read_bytes()
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    lines = enumerate(io.StringIO(text, newline=None), 1)
    # Comments and a spreadsheet's own first line may come before the headings.
    for _, line in lines:
        separator = max(",;\t|", key=line.count) if re.search("[,;\t|]", line) else " "
        headings = [re.sub("[^a-z]", "", cell.lower()) for cell in _cells(line, separator)]
        if sum(heading in NAMES for heading in headings) >= 2:
            break
    else:
        raise InputError(f"{path} has no line of headings, such as {','.join(COLUMNS)}.")
    places = _find_columns(path, headings)
    numeric = [name for name in places if name != "image"]
    values, images, faults = array("d"), [], []
    for number, line in lines:
        cells = _cells(line, separator)
        if not any(cells) or line.startswith("#"):
            continue
        try:
            if (
                len(cells) <= max(places.values())
                or any(cells[len(headings) :])
                or (any(headings[len(cells) :]))
            ):
                raise ValueError(f"it has {len(cells)} cells for {len(headings)} headings")
            values.extend([_number(name, cells[places[name]]) for name in numeric])
            images += [cells[places["image"]]] if "image" in places else []
        except ValueError as error:
            faults.append(f"line {number}: {error}")
    if not values:
        raise InputError(f"{path} has no usable row{f' ({faults[0]})' if faults else ''}.")
    if faults:
        log.warning(
            "Rows of %s that are left out: %d (%s).", path, len(faults), "; ".join(faults[:3])
        )
    columns = dict(zip(numeric, np.reshape(values, (-1, len(numeric))).T, strict=True))
    for heading in RADIANS.keys() & headings:
        columns[RADIANS[heading]] = np.degrees(columns[RADIANS[heading]])
    return NavigationTable(path, columns, images, len(values) // len(numeric) + len(faults))


def _cells(line: str, separator: str) -> list[str]:
    """Line by line, so that a stray quotation mark spoils only its own row."""
    try:
        cells = next(
            csv.reader([line.strip(" \n")], delimiter=separator, skipinitialspace=True), []
        )
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def _find_columns(path: Path, headings: list[str]) -> dict[str, int]:
    places: dict[str, int] = {}
    for place, heading in enumerate(headings):
        if heading in NAMES and places.setdefault(NAMES[heading], place) != place:
            twin = headings[places[NAMES[heading]]]
            raise InputError(f"{path} has two columns for {NAMES[heading]}: {twin} and {heading}.")
    for choices in NEEDED:
        if not any(places.keys() >= set(choice) for choice in choices):
            wanted = ", or ".join(" and ".join(choice) for choice in choices)
            raise InputError(f"{path} needs the column {wanted}; it has: {', '.join(headings)}.")
    return places


def _number(name: str, cell: str) -> float:
    try:
        value = parse_time_s(cell) if name == "time_s" else float(cell.replace(",", "."))
    except ValueError:
        value = math.nan
    # Times are kept as 64-bit nanoseconds.
    if not abs(value) < 9e9 and name not in MAY_BE_EMPTY:
        raise ValueError(f"its {name} is '{cell[:30]}'")
    return value


def parse_time_s(text: str) -> float:
    """Seconds, H:MM:SS, or an ISO 8601 date and time, which is UTC unless it says otherwise."""
    text = text.replace(",", ".")
    if not (dated := re.fullmatch(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(\.\d+)? ?(.*)", text)):
        return sum(float(part) * 60.0**at for at, part in enumerate(reversed(text.split(":", 2))))
    # Python 3.10 reads neither Z nor every length of fraction.
    moment = datetime.fromisoformat(dated[1] + re.sub("Z|UTC", "", dated[3]))
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp() + float(dated[2] or 0)
