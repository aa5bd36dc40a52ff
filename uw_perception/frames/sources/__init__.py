"""Images, folders, videos, bags, live cameras and the simulated one, all as streams of frames.

Each kind is imported only when it is opened, as FFmpeg and the bags' libraries are slow to load.
"""

import logging
import threading
from pathlib import Path

from uw_perception.errors import InputError
from uw_perception.frames.folders import Footage, bag_kind, find_footage
from uw_perception.frames.images import IMAGE_SUFFIXES
from uw_perception.frames.locations import is_live, redact
from uw_perception.frames.sources.base import WHOLE, Source, Span
from uw_perception.frames.sources.images import open_images

__all__ = ["Source", "Span", "open_images", "open_source"]
log = logging.getLogger(__name__)


def open_source(
    location: str,
    topic: str | None = None,
    significant_bits: int = 0,
    span: Span = WHOLE,
    stop: threading.Event | None = None,
) -> Source:
    """A live camera has no end, so it is opened only for a caller who can `stop` it."""
    path = Path(location).expanduser()
    if location == "sim":
        from uw_perception.frames.sources.simulator import open_simulator

        return open_simulator(span)
    if is_live(location):
        from uw_perception.frames.sources.live import open_live

        if stop is None:
            raise InputError(f"{redact(location)} is live; record it first, with `uw run`.")
        return open_live(location, span, stop)
    if "://" in location:
        raise InputError(f"{redact(location)} is not an rtsp:// or udp:// address.")
    if not path.exists():
        raise InputError(
            f"{path} does not exist; give an image, a folder, a video, a bag or 'sim'."
        )
    images = _choose_in(path, topic) if path.is_dir() else [path]
    if not images or (path.is_file() and bag_kind(path)):
        from uw_perception.frames.bags.bag import Bag
        from uw_perception.frames.sources.bag import choose_camera, open_camera

        bag = Bag(path)
        return open_camera(bag, choose_camera(bag, topic), significant_bits, span)
    if topic:
        raise InputError(f"{path} is not a bag, so it has no topic {topic}.")
    if not path.is_dir() and path.suffix.lower() not in IMAGE_SUFFIXES:
        from uw_perception.frames.sources.video import open_video

        return open_video(path, span)
    if span != WHOLE:
        raise InputError(f"Still images have no times, so {path} has no --start or --end.")
    return open_images(path if path.is_dir() else path.parent, images, significant_bits)


def _choose_in(folder: Path, topic: str | None) -> list[Path]:
    """The folder's images, or none if it is a bag. Whatever is not used is named."""
    footage = find_footage(folder)
    own_bag = [path for path in footage.bag_files if path.parent == folder]
    if own_bag and footage.images and not topic:
        raise InputError(
            f"{folder} holds both a bag ({own_bag[0].name}) and {len(footage.images)} images. For "
            "the bag, give its file or add --topic. For the images, give them their own folder."
        )
    used = set(own_bag or footage.images)
    unused = Footage(*([path for path in paths if path not in used] for paths in footage))
    kinds = ("images", "videos", "bag files", "photos that must first be saved as JPEG or PNG")
    others = "; ".join(
        f"{kind}: {len(paths)}, such as {paths[0]}"
        for kind, paths in zip(kinds, unused, strict=True)
        if paths
    )
    advice = f"Give each as an input of its own ({others})."
    if not used:
        raise InputError(f"{folder} holds no images and is no bag. {advice * bool(others)}".strip())
    if others:
        what = "bag is" if own_bag else "images are"
        log.warning("Only the %s used, but %s holds more. %s", what, folder, advice)
    return [] if own_bag else footage.images
