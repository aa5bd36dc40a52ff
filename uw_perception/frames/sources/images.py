"""Image files, as frames."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from uw_perception.errors import InputError
from uw_perception.frames.frame import Frame
from uw_perception.frames.images import read_image_bgr
from uw_perception.frames.sources.base import Source


def open_images(folder: Path, paths: Sequence[Path], significant_bits: int = 0) -> Source:
    if not paths:
        raise InputError(f"{folder} holds no images and no bag.")
    relative = [path.relative_to(folder) for path in paths]
    stems = Counter(str(path.with_suffix("")).casefold() for path in relative)
    frames = []
    for path in relative:
        stem = path.with_suffix("")
        # a.jpg and a.png must not share one output.
        name = stem if stems[str(stem).casefold()] == 1 else path
        read = partial(read_image_bgr, folder / path, significant_bits)
        frames.append(Frame(name.as_posix(), read))
    return Source("frames", lambda: iter(frames), len(frames))
