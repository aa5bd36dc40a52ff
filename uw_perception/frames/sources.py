"""Images, folders, videos, bags and the simulated camera, all as streams of frames."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.errors import InputError
from uw_perception.frames.bags.bag import Bag, bag_files
from uw_perception.frames.bags.source import choose_camera, open_camera
from uw_perception.frames.frame import Frame, Source, numbered
from uw_perception.frames.images import IMAGE_SUFFIXES, list_images, read_image_bgr
from uw_perception.water.camera import LAP_S, SimulatedCamera

log = logging.getLogger(__name__)
SIMULATED_RATE_HZ = 15.0
# For finding videos in a folder; a file that is given by name may have any suffix.
VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".avi", ".mkv", ".m4v", ".mts", ".ts", ".webm", ".mpg"})


def open_source(location: str, topic: str | None = None) -> Source:
    if location == "sim":
        return _open_simulator()
    path = Path(location).expanduser()
    if not path.exists():
        raise InputError(
            f"{path} does not exist; give an image, a folder, a video, a bag or 'sim'."
        )
    if bag_files(path):
        bag = Bag(path)
        return open_camera(bag, choose_camera(bag, topic))
    if topic:
        raise InputError(f"{path} is not a bag, so it has no topic {topic}.")
    if path.is_dir():
        return open_images(path, list_images(path))
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return open_images(path.parent, [path])
    return _open_video(path)


def open_images(folder: Path, paths: Sequence[Path]) -> Source:
    if not paths:
        raise InputError(f"{folder} holds no images and no bag.")
    relative = [path.relative_to(folder) for path in paths]
    stems = Counter(str(path.with_suffix("")).casefold() for path in relative)
    frames = []
    for path in relative:
        stem = path.with_suffix("")
        # a.jpg and a.png must not share one output.
        name = stem if stems[str(stem).casefold()] == 1 else path
        frames.append(Frame(name.as_posix(), partial(read_image_bgr, folder / path)))
    return Source("frames", lambda: iter(frames), len(frames))


def _open_video(path: Path) -> Source:
    # An absolute path cannot be taken for a URL.
    open_capture = partial(cv2.VideoCapture, str(path.resolve()), cv2.CAP_FFMPEG)
    header = open_capture()
    if not header.grab():
        raise InputError(f"{path} is not an image, a bag or a video that can be read.")
    count, rate_hz = int(header.get(cv2.CAP_PROP_FRAME_COUNT)), header.get(cv2.CAP_PROP_FPS)
    header.release()

    def frames() -> Iterator[Frame]:
        capture, index, stamp_s = open_capture(), 0, -1.0
        try:
            while (image_bgr := capture.read()[1]) is not None:
                # Older OpenCV gives zero for the frames that the decoder flushes at the end.
                position_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                stamp_s = position_s if position_s > stamp_s else stamp_s + 1 / rate_hz
                yield Frame(numbered(index), partial(np.asarray, image_bgr), round(stamp_s * 1e9))
                index += 1
        finally:
            capture.release()
        # Containers only estimate the count, to within about a second.
        if index < count - rate_hz:
            log.warning(
                "%s ends after %d of its %d frames; it may be cut short.", path, index, count
            )

    return Source("video", frames, count if count > 0 else None, rate_hz)


def _open_simulator() -> Source:
    camera = SimulatedCamera()
    count = math.ceil(LAP_S * SIMULATED_RATE_HZ)

    def render(time_s: float) -> Pixels:
        return camera.view(time_s).image_bgr

    def frames() -> Iterator[Frame]:
        for index in range(count):
            time_s = index / SIMULATED_RATE_HZ
            yield Frame(numbered(index), partial(render, time_s), round(time_s * 1e9))

    return Source("video", frames, count, SIMULATED_RATE_HZ)
