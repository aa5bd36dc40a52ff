"""Every parameter of the nodes. `config/pipeline.yaml` explains them at length.

The launch file and the commands read this too, so it needs no ROS and no numerical library.
"""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from uw_perception.errors import InputError
from uw_perception.options import OPTIONS, ClassValuesOption, ListOption, Option, split_pairs

Values = Mapping[str, Any]

POSITIONS = {
    "range_topic": Option("", "An altimeter's Range, for positions on a flat seabed."),
    "depth_topic": Option("", "A depth image that is registered to the camera.", per_camera=True),
    "object_sizes": ClassValuesOption(
        (), "The longer side of objects of known size, as CLASS=METRES.", (0.001, 100)
    ),
    "level_frame": Option("odom", "A tf frame whose z is vertical, for the altimeter."),
    "target_frame": Option("", "The tf frame of positions; empty is the camera's."),
    "camera_info_topic": Option(
        "", "Empty is camera_info beside the image topic.", per_camera=True
    ),
    "port_index": Option(
        1.0, "1.34 for a flat port if calibrated in air; else 1.", (1, 2), per_camera=True
    ),
    "projection": Option(
        "auto",
        "Whether the frames are rectified; 'auto' goes by the topic's name.",
        choices=("auto", "raw", "rectified"),
        per_camera=True,
    ),
}
PERCEPTION = {
    **OPTIONS,
    # The node loads another model while it runs.
    **{kind: replace(OPTIONS[kind], live=True) for kind in ("enhancer", "detector")},
    **POSITIONS,
    "cameras": ListOption((), "Several cameras, as NAME=IMAGE_TOPIC; empty is the one 'image'."),
    "reliability": Option(
        "auto", "The input's; 'auto' follows it.", choices=("auto", "reliable", "best_effort")
    ),
    "max_rate_hz": Option(0.0, "Frames a second for each camera; 0 is all.", (0, 1000), live=True),
    "always_count": Option(False, "Detect and count even while nothing is read.", live=True),
    "jpeg_quality": Option(85, "Of image_enhanced/compressed.", (1, 100), live=True),
    "preview_rate_hz": Option(10.0, "Of the previews; 0 is every frame.", (0, 1000), live=True),
    "preview_side_px": Option(960, "The previews' longer side, at most.", (16, 16384), live=True),
    "preview_quality": Option(70, "The JPEG preview's quality.", (1, 100), live=True),
    "preview_bitrate_kbps": Option(1000, "The H.264 preview's bit rate.", (16, 100_000), live=True),
    "autostart": Option(True, "Configure and activate without a lifecycle manager."),
    "hang_timeout_s": Option(10.0, "Exit, to be respawned, if a frame takes longer.", (1, 3600)),
}
REPLAY = {
    "source": Option("", "A bag, video, folder, live URL or 'sim', in place of the camera."),
    "source_topic": Option("", "The camera topic of a source bag that has several."),
    "loop": Option(True, "Repeat the source; if false, the launch ends with it."),
    "still_rate_hz": Option(10.0, "The rate at which a folder is replayed.", (0.5, 240)),
}
OTHERS = {
    "path": Option("annotated.mp4", "The MP4 file that the recorder writes."),
    "swimming_classes": ListOption(("fish", "diver"), "Those that `uw survey` does not merge."),
    # Every ROS node has these.
    "use_sim_time": Option(False, "Take the time from /clock."),
    "start_type_description_service": Option(True, "Offer ROS's type description service."),
}
PARAMETERS = PERCEPTION | REPLAY | OTHERS
QOS_PREFIX = "qos_overrides."
SIMULATED_RANGE_TOPIC = "/altitude"


def camera_topics(cameras: Any) -> dict[str, str]:
    """Each camera's image topic, from the parameter `cameras`."""
    topics = split_pairs("cameras", PARAMETERS["cameras"].checked("cameras", cameras))
    for name in topics:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise InputError(f"The camera name '{name}' may hold only letters, digits and _.")
    return topics


def with_cameras(cameras: Iterable[str]) -> dict[str, Option]:
    """All parameters, and those that each of these cameras can have of its own."""
    return PARAMETERS | {
        f"{camera}.{name}": option
        for camera in cameras
        for name, option in PARAMETERS.items()
        if option.per_camera
    }


def refuse_unknown(
    names: Iterable[str], known: Iterable[str], where: str, min_likeness: float = 0.0
) -> None:
    """A name that is less like a known one than `min_likeness` is taken to be someone else's."""
    known = set(known)
    for name in names:
        if name in known or name.startswith(QOS_PREFIX):
            continue
        if near := difflib.get_close_matches(name, known, 1, min_likeness):
            raise InputError(f"{where} the unknown name '{name}'; the nearest is '{near[0]}'.")
