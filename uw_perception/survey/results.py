"""The list of objects, its totals, and the files that hold them."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from uw_perception.pages.tables import TextTable
from uw_perception.survey.dive import Dive
from uw_perception.survey.objects import SurveyObject
from uw_perception.survey.sites import Site

OBJECT_COLUMNS = (
    "id", "label", "score", "x_m", "y_m", "z_m", "size_m", "size_sd_m", "position_sd_m",
    "latitude", "longitude", "first_time_s", "last_time_s", "sightings", "thumbnail", "dive", "map",
)  # fmt: skip
SIGHTING_COLUMNS = (
    "dive", "frame", "time_s", "id", "label", "score", "x1", "y1", "x2", "y2",
    "x_m", "y_m", "z_m", "size_m",
)  # fmt: skip
Row = dict[str, Any]


@dataclass
class Survey:
    """All dives together."""

    dives: Sequence[Dive]
    sites: Sequence[Site]
    notes: list[str]

    def __post_init__(self) -> None:
        homes = {dive.job.index: site for site in self.sites for dive in site.dives}
        self.objects = [one for site in self.sites for one in site.resting]
        self.objects += [one for dive in self.dives for one in dive.others]
        self.objects.sort(key=lambda one: (one.spans[0].dive, one.spans[0].number))
        self.rows = [
            self._row(number, one, homes.get(one.spans[0].dive))
            for number, one in enumerate(self.objects, 1)
        ]
        self._ids = {
            (span.dive, span.number): number
            for number, one in enumerate(self.objects, 1)
            for span in one.spans
        }
        self.classes = list(dict.fromkeys(name for dive in self.dives for name in dive.classes))
        self.area_m2 = sum(site.seen.area for site in self.sites) or None
        self.companies = self._find_companies()

    def _row(self, number: int, one: SurveyObject, site: Site | None) -> Row:
        row: Row = dict.fromkeys(OBJECT_COLUMNS)
        row |= {"id": number, "label": one.label, "score": round(one.score, 3)}
        row |= {"sightings": one.sightings, "thumbnail": f"thumbnails/{number:06d}.jpg"}
        row |= zip(("first_time_s", "last_time_s"), _rounded(one.times_s, 3), strict=False)
        row["dive"] = self.dives[one.spans[0].dive].job.name
        if one.best:
            row |= {"size_m": round(one.size_m, 4), "size_sd_m": round(one.size_sd_m, 4)}
        if one.best and site:
            row |= zip(("x_m", "y_m", "z_m"), _rounded(one.point_m, 4), strict=True)
            row["position_sd_m"] = round(float(one.best.covariance_m2[:2, :2].trace()) ** 0.5, 4)
            row["map"] = self.sites.index(site) + 1
            if georeference := site.first.georeference:
                place_deg = georeference.degrees(one.point_m[None])[0]
                row["latitude"], row["longitude"] = _rounded(place_deg, 8)
        return row

    def _frames(self) -> Iterator[tuple[Any, ...]]:
        """The dive, name, time and sightings of each frame that has any."""
        for dive in self.dives:
            if dive.frames:
                with dive.job.sightings_path.open() as lines:
                    for line in lines:
                        yield dive, *json.loads(line)

    def sighting_rows(self) -> Iterator[list[Any]]:
        """Every detection, with its position as the node gives it."""
        for dive, name, time_s, sightings in self._frames():
            for track, label, score, box_xyxy, numbers in sightings:
                head = [dive.job.name, name, time_s, self._ids.get((dive.job.index, track)), label]
                numbers = _rounded(numbers, 5) or [None] * 4
                numbers[:3] = numbers[:3] if dive.fixed_frame else [None] * 3
                yield [*head, round(score, 3), *_rounded(box_xyxy, 2), *numbers]

    def _find_companies(self) -> list[list[int]]:
        """The ids in each frame, unless a frame next to it holds them all. MaxN needs no more."""
        companies: list[set[int]] = [set()]
        for dive, _, _, sightings in self._frames():
            ids = {self._ids.get((dive.job.index, track), 0) for track, *_ in sightings} - {0}
            if ids >= companies[-1]:
                companies[-1] = ids
            elif not ids <= companies[-1]:
                companies.append(ids)
        return sorted(map(list, {tuple(sorted(ids)) for ids in companies}))

    def class_totals(self) -> dict[str, Row]:
        most: Counter[str] = Counter()
        for ids in self.companies:
            most |= Counter(self.rows[number - 1]["label"] for number in ids)
        totals = {}
        for name in self.classes:
            rows = [row for row in self.rows if row["label"] == name]
            placed = sum(row["x_m"] is not None for row in rows)
            totals[name] = {
                "count": len(rows),
                "placed": placed,
                "density_per_m2": self.area_m2 and round(placed / self.area_m2, 6),
                "max_n": most[name],
                "size_m": _spread([row["size_m"] for row in rows if row["size_m"] is not None]),
            }
        return totals

    def all_notes(self) -> list[str]:
        own = [(dive.job.name, note) for dive in self.dives for note in (dive.error, *dive.notes)]
        several = len(self.dives) > 1
        return [f"{name}: {note}" if several else note for name, note in own if note] + self.notes

    def summary(self) -> Row:
        """What survey.json holds."""
        return {
            "complete": all(dive.is_complete for dive in self.dives),
            "count": len(self.rows),
            "area_m2": self.area_m2 and round(self.area_m2, 4),
            "classes": self.class_totals(),
            "maps": [
                {
                    "frame": site.first.fixed_frame,
                    "area_m2": round(site.seen.area, 4),
                    "dives": [dive.job.name for dive in site.dives],
                }
                for site in self.sites
            ],
            "dives": [
                {
                    "name": dive.job.name,
                    "frames": dive.frames,
                    "frames_with_positions": dive.placed_frames,
                    "sources": dive.sources,
                    "error": dive.error,
                }
                for dive in self.dives
            ],
            "notes": self.all_notes(),
        }

    def geojson(self) -> Row | None:
        if not any(site.first.georeference for site in self.sites):
            return None
        features = [
            {
                "type": "Feature",
                "geometry": {"type": "Point", "coordinates": [row["longitude"], row["latitude"]]},
                "properties": row,
            }
            for row in self.rows
            if row["latitude"] is not None
        ]
        return {"type": "FeatureCollection", "features": features}

    def table(self) -> TextTable:
        def cell(value: float | None) -> str:
            return "" if value is None else f"{value:.3g}"

        rows = [
            [name, str(one["count"]), cell(one["density_per_m2"]),
             cell(one["size_m"] and one["size_m"]["median"]), str(one["max_n"])]
            for name, one in self.class_totals().items()
        ]  # fmt: skip
        return TextTable(["Class", "Count", "Per m²", "Median size, m", "MaxN"], rows)


def _rounded(values: Any, digits: int) -> list[Any]:
    return [round(float(value), digits) for value in values]


def _spread(sizes_m: list[float]) -> Row | None:
    if not sizes_m:
        return None
    measures = {"min": np.min, "median": np.median, "mean": np.mean, "max": np.max, "sd": np.std}
    return {name: round(float(measure(sizes_m)), 4) for name, measure in measures.items()}  # type: ignore[operator]
