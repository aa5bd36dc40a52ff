"""What is voted on: each raw image and every method's picture of it, kept in the poll's folder."""

import json
import logging
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tqdm import tqdm

from uw_perception.common.files import write_atomically
from uw_perception.datasets.pairs import images_by_name, refuse_if_any
from uw_perception.errors import FrameError, InputError
from uw_perception.evaluation.planning.external import expand_names, picture_for, pictures_in
from uw_perception.frames.encodings import encode
from uw_perception.frames.frame import Frame
from uw_perception.frames.sources import open_images
from uw_perception.pipeline import Pipeline
from uw_perception.runtime.enhancers import open_enhancer

log = logging.getLogger(__name__)
POLL_NAME, VOTES_FOLDER, CANDIDATES_FOLDER = "poll.json", "votes", "candidates"
MAX_LISTED = 10
POLL_FORMAT = 1


@dataclass(frozen=True)
class Poll:
    """The images and methods of a vote. They never change, as the pictures go by their numbers."""

    folder: Path
    images: Sequence[str]
    methods: Sequence[str]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {image: number for number, image in enumerate(self.images)}

    def picture(self, image: str, method: str | None) -> Path:
        """Of None, the raw image. Numbers for names keep every path inside the folder."""
        name = "raw" if method is None else self.methods.index(method)
        return self.folder / CANDIDATES_FOLDER / str(self._numbers[image]) / f"{name}.png"

    @cached_property
    def usable(self) -> list[str]:
        """The images that have every picture."""
        methods = (None, *self.methods)
        return [i for i in self.images if all(self.picture(i, m).exists() for m in methods)]

    def left_out(self) -> list[str]:
        return sorted(set(self.images) - set(self.usable))


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - MAX_LISTED} more" if len(names) > MAX_LISTED else ""
    return ", ".join(names[:MAX_LISTED]) + more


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
    if len(methods) < 2:
        raise InputError("A vote needs at least two methods in --enhancer.")
    external = {method: pictures_in(method) for method in methods}
    for name in (name for name in methods if not external[name]):
        open_enhancer(name)
    poll = Poll(out, [frame.name for frame in frames], methods)
    if not earlier and any(out.glob("[!.]*")):
        raise InputError(f"{out} is not empty and is not a poll; choose another --out.")
    if earlier and not (differences := _differences(earlier, poll)):
        poll = earlier
    elif earlier and (earlier.usable or any(out.glob(f"{VOTES_FOLDER}/*"))):
        raise InputError(
            f"{out} is a poll of other images or methods. {' '.join(differences)} Leave out "
            "IMAGES to go on with it, or choose another --out."
        )
    else:
        # An earlier poll on which nobody could vote has nothing to lose.
        shutil.rmtree(out / CANDIDATES_FOLDER, ignore_errors=True)
        fields = {"format": POLL_FORMAT, "images": poll.images, "methods": poll.methods}
        write_atomically(out / POLL_NAME, json.dumps(fields, indent=1).encode())

    faults = _make_candidates(poll, frames, external)
    # Read again, as its usable images have changed.
    if not (poll := read_poll(out)).usable:
        refuse_if_any(faults, "No image can be used")
    for fault in faults:
        log.warning("%s", fault)
    return poll


def _differences(earlier: Poll, asked: Poll) -> list[str]:
    """Neither the order matters, nor that an unusable image was deleted."""
    parts = {
        "Images that it lacks": set(asked.images) - set(earlier.images),
        "Its images that are gone": set(earlier.usable) - set(asked.images),
        "Methods that it lacks": set(asked.methods) - set(earlier.methods),
        "Its methods that are not asked for": set(earlier.methods) - set(asked.methods),
    }
    return [f"{what}: {listed(sorted(names))}." for what, names in parts.items() if names]


def _make_candidates(
    poll: Poll, frames: Sequence[Frame], external: Mapping[str, Mapping[str, Path]]
) -> list[str]:
    """Returns the first fault of each image that has one."""
    faults: dict[str, str] = {}
    for method in tqdm([None, *poll.methods], "Making the candidates", leave=False, disable=None):
        wanted = (frame for frame in frames if frame.name not in faults)
        if not (missing := [f for f in wanted if not poll.picture(f.name, method).exists()]):
            continue
        pictures = external[method] if method else {}
        with Pipeline(None if pictures else method, None, "cpu") as pipeline:
            for frame in missing:
                try:
                    image_bgr = frame.decode_bgr()
                    if pictures:
                        image_bgr = picture_for(frame, image_bgr, str(method), pictures)
                    png = encode(pipeline.process(image_bgr).enhanced_bgr, ".png")
                    write_atomically(poll.picture(frame.name, method), png.tobytes())
                except FrameError as error:
                    faults[frame.name] = str(error)
    return list(faults.values())
