"""survey.html: the maps, a gallery and the totals, which a person can correct."""

import zlib
from typing import Any

import numpy as np
import shapely

from uw_perception.detect.drawing import colour_bgr
from uw_perception.pages.templates import render
from uw_perception.survey.mosaic import mosaic_tiles
from uw_perception.survey.results import OBJECT_COLUMNS, Survey
from uw_perception.survey.sites import Site

PATH_TOLERANCE_M = 0.01


def survey_page(survey: Survey, thumbnails: list[bytes]) -> bytes:
    colours = {
        name: "#{2:02x}{1:02x}{0:02x}".format(*colour_bgr(name, survey.classes))
        for name in survey.classes
    }
    content = {
        "columns": OBJECT_COLUMNS,
        "objects": survey.rows,
        "classes": list(colours.items()),
        "areaM2": survey.area_m2,
        "companies": survey.companies,
        # Corrections that the browser keeps belong to this very list.
        "key": f"uw-survey-{zlib.crc32(repr(survey.rows).encode())}",
    }
    return render(
        "survey/page.html",
        ["survey/map.js", "survey/page.js"],
        survey=survey,
        content=content,
        thumbnails=thumbnails,
        maps=[_map(site, survey.rows, number) for number, site in enumerate(survey.sites, 1)],
    )


def _map(site: Site, rows: list[dict[str, Any]], number: int) -> dict[str, Any]:
    """Browsers draw in single precision, so the map counts from its own corner."""
    paths_m = [[one.camera.origin_m[:2] for one in dive.footprints] for dive in site.dives]
    places_m = [(row["x_m"], row["y_m"]) for row in rows if row["map"] == number]
    parts = [shapely.get_coordinates(site.seen), places_m, *paths_m]
    points_m = np.vstack([np.reshape(part, (-1, 2)) for part in parts])
    low_m, high_m = (points_m.min(0), points_m.max(0)) if len(points_m) else np.zeros((2, 2))
    lines = [shapely.LineString(path_m - low_m) for path_m in paths_m if len(path_m) > 1]
    return {
        "site": site,
        "corner_m": low_m.tolist(),
        "size_m": np.maximum(high_m - low_m, 0.1).tolist(),
        "tiles": mosaic_tiles(site.dives),
        "paths": [
            " ".join(f"{x:.3f},{y:.3f}" for x, y in line.simplify(PATH_TOLERANCE_M).coords)
            for line in lines
        ],
    }
