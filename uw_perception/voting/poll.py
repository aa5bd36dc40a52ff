"""What is voted on: each raw image and every method's picture of it, kept in the poll's folder."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tqdm import tqdm

from uw_perception.common.arrays import Pixels
from uw_perception.common.files import write_atomically
from uw_perception.datasets.pairs import images_by_name, refuse_if_any
from uw_perception.errors import FrameError, InputError
from uw_perception.evaluation.planning.external import expand_names, picture_for, pictures_in
from uw_perception.frames.encodings import encode
from uw_perception.frames.sources import open_images
from uw_perception.pipeline import Pipeline
from uw_perception.runtime.enhancers import open_enhancer

POLL_NAME = "poll.json"
POLL_FORMAT = 1


@dataclass(frozen=True)
class Poll:
    folder: Path
    images: Sequence[str]
    methods: Sequence[str]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {image: number for number, image in enumerate(self.images)}

    def picture(self, image: str, method: str | None) -> Path:
        """Of None, the raw image. Numbers for names keep every path inside the folder."""
        name = "raw" if method is None else self.methods.index(method)
        return self.folder / "candidates" / str(self._numbers[image]) / f"{name}.png"


def read_poll(folder: Path) -> Poll:
    path = folder / POLL_NAME
    if not path.exists():
        raise InputError(f"{folder} holds no poll; start one with uw vote IMAGES --out {folder}.")
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > POLL_FORMAT:
            raise InputError(f"{folder} was written by a newer uw_perception; upgrade to open it.")
        poll = Poll(folder, list(fields["images"]), list(fields["methods"]))
        if any(Path(name).is_absolute() or ".." in Path(name).parts for name in poll.images):
            raise TypeError("an image's name leaves the folder")
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}).") from error
    return poll


def prepare_poll(raw_folder: Path, given: Sequence[str], out: Path) -> Poll:
    """Make the pictures that are not yet there. With none `given`, the poll's own methods hold."""
    if not raw_folder.is_dir():
        raise InputError(f"{raw_folder} is not a folder of images.")
    if out.resolve().is_relative_to(raw_folder.resolve()):
        raise InputError(f"{out} lies inside the images; choose another --out.")
    frames = list(open_images(raw_folder, list(images_by_name(raw_folder).values())).frames())
    earlier = read_poll(out) if (out / POLL_NAME).exists() else None
    methods = earlier.methods if earlier and not given else expand_names(given or ["all"])
    poll = Poll(out, [frame.name for frame in frames], methods)
    if earlier and earlier != poll:
        raise InputError(f"{out} is a poll of other images or methods; choose another --out.")
    if not earlier and any(out.glob("[!.]*")):
        raise InputError(f"{out} is not empty and is not a poll; choose another --out.")
    if len(methods) < 2:
        raise InputError("A vote needs at least two methods in --enhancer.")
    outside = {method: pictures_in(method) for method in methods}
    for name in (name for name in methods if not outside[name]):
        open_enhancer(name)
    fields = {"format": POLL_FORMAT, "images": poll.images, "methods": poll.methods}
    write_atomically(out / POLL_NAME, json.dumps(fields, indent=1).encode())

    faults: list[str] = []
    for method in tqdm([None, *methods], "Making the candidates", leave=False, disable=None):
        if not (missing := [f for f in frames if not poll.picture(f.name, method).exists()]):
            continue
        pictures = outside[method] if method else {}
        with Pipeline(None if pictures else method, None, "cpu") as pipeline:
            for frame in missing:
                try:
                    image_bgr: Pixels = frame.decode_bgr()
                    if pictures:
                        image_bgr = picture_for(frame, image_bgr, str(method), pictures)
                    png = encode(pipeline.process(image_bgr).enhanced_bgr, ".png")
                    write_atomically(poll.picture(frame.name, method), png.tobytes())
                except FrameError as error:
                    faults.append(str(error))
        refuse_if_any(faults, "Some pictures cannot be used")
    return poll
