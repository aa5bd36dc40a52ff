"""Another program's output, such as dive+'s, as a folder of pictures named like the frames."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from uw_perception.common.arrays import Pixels
from uw_perception.datasets.pairs import images_by_name, size_fault
from uw_perception.errors import FrameError
from uw_perception.frames.frame import Frame
from uw_perception.frames.images import read_image_bgr
from uw_perception.runtime.enhancers import enhancer_names
from uw_perception.runtime.models import CARD_NAME


def expand_names(given: Sequence[str]) -> list[str]:
    """With 'all' spelt out, and each name once."""
    names = (name for each in given for name in (enhancer_names() if each == "all" else [each]))
    return list(dict.fromkeys(names))


def pictures_in(name: str) -> dict[str, Path]:
    """Empty if `name` is an enhancer that we run ourselves."""
    folder = Path(name).expanduser().absolute()
    if not folder.is_dir() or (folder / CARD_NAME).exists() or name in enhancer_names():
        return {}
    return images_by_name(folder)


def picture_for(frame: Frame, raw_bgr: Pixels, method: str, paths: Mapping[str, Path]) -> Pixels:
    """Without one the frame is skipped for every variant, so that all are scored alike."""
    if not (path := paths.get(frame.name.casefold())):
        raise FrameError(f"{method} has no picture called {frame.name}.")
    image_bgr = read_image_bgr(path)
    if fault := size_fault(path, image_bgr, Path(frame.name), raw_bgr):
        raise FrameError(f"{fault}.")
    return image_bgr
