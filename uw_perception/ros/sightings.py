"""One short line of JSON for each object, when it is counted."""

import json
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from std_msgs.msg import String

from uw_perception.errors import PositionError
from uw_perception.locating.locator import Located, Locator, Observation
from uw_perception.locating.positions import bearings
from uw_perception.ros.messages import right_and_up_rad
from uw_perception.ros.position_queue import Processed
from uw_perception.tracking.tracker import Confirmation

# At a low frame rate, an object can be confirmed after it has left the view.
KEPT_FRAMES = 8


class Sightings:
    """Makes one camera's `sightings` messages."""

    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        self._recent: deque[tuple[Observation, Located | None]] = deque(maxlen=KEPT_FRAMES)

    def messages(self, frame: Processed, located: Located | None) -> Iterator[String]:
        self._recent.appendleft((frame.seen, located))
        for each in frame.confirmed:
            fields = {"id": each.track_id, "label": each.label, "score": round(each.score, 2)}
            line = json.dumps(fields | self._when_and_where(each), separators=(",", ":"))
            yield String(data=line)

    def _when_and_where(self, confirmed: Confirmation) -> dict[str, Any]:
        box = confirmed.box_xyxy
        showing = (pair for pair in self._recent if box in pair[0].detections.boxes_xyxy.tolist())
        seen, located = next(showing, None) or (None, None)
        fields: dict[str, Any] = {"stamp": round((seen or self._recent[0][0]).stamp_ns / 1e9, 3)}
        if located and box in (boxes := located.detections.boxes_xyxy.tolist()):
            row, positions = boxes.index(box), located.positions
            fields["frame"] = located.frame_id
            fields["xyz_m"] = positions.points_m[row].round(2).tolist()
            fields["size_m"] = round(float(positions.sizes_wh_m[row].max()), 2)
        elif seen:
            with suppress(PositionError):
                rays = bearings(np.array([box]), self._locator.lens(seen.info, seen.frame_wh))
                fields["bearing_deg"] = np.degrees(right_and_up_rad(rays)[0]).round(1).tolist()
        return fields
