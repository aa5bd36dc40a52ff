"""Random views of image pairs, with pictures mixed in that must be left alone."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.datasets.pairs import read_pairs
from uw_perception.enhance.summary import SAMPLES_PER_SIDE
from uw_perception.frames.images import shrink_to
from uw_perception.frames.sampling import sample_footage
from uw_perception.pipeline import Pipeline
from uw_perception.training import augment
from uw_perception.training.enhancer.lamps import add_lamp, flatten_light, to_neutral_grey
from uw_perception.training.image_store import keep_image
from uw_perception.training.waters import submerge

# What a view is drawn from.
SHARES = {
    "pair": 0.5,
    "other water": 0.13,
    "thick water": 0.11,
    "under a lamp": 0.07,
    "lamp-lit footage": 0.08,
    "reference": 0.03,
    "in air": 0.04,
    "open water": 0.04,
}
MAX_LAMP_LIT_FRAMES = 600
# The net would otherwise learn each scene by heart; blends of two leave it only the rule.
BLENDED_SHARE = 0.5
# Views are cut from images of at most this side, which bounds memory for any size of photograph.
STORED_SIDE_PX = 480
# A view is just the pixels that the enhancer would sample.
VIEW_WH = (SAMPLES_PER_SIDE, SAMPLES_PER_SIDE)
Pairs = list[tuple[Pixels, Pixels]]


def shrink_for_storage(image_bgr: Pixels) -> Pixels:
    return keep_image(shrink_to(image_bgr, STORED_SIDE_PX)[0])


def load_pairs(root: Path, data: list[str]) -> Pairs:
    """The `train` pairs, which are then noted in `data`."""
    decoded = read_pairs(root, "train")
    pairs = [(shrink_for_storage(raw), shrink_for_storage(ref)) for raw, ref in decoded]
    data.append(f"{root.resolve().name}: {len(pairs)} train pairs")
    return pairs


def load_lamp_lit(footage: str, enhancer: Pipeline, data: list[str]) -> Pairs:
    """Each frame's reference is what `enhancer` makes of it once its light is evened out."""
    frames_bgr = sample_footage(footage, None, MAX_LAMP_LIT_FRAMES, shrink_for_storage)
    data.append(f"{Path(footage).resolve().name}: {len(frames_bgr)} lamp-lit frames")
    evened = (enhancer.process(flatten_light(frame_bgr)).enhanced_bgr for frame_bgr in frames_bgr)
    return [
        (raw, keep_image(to_neutral_grey(e))) for raw, e in zip(frames_bgr, evened, strict=True)
    ]


class PairSampler:
    """Draws an enhancer's inputs and targets."""

    def __init__(
        self, datasets: Sequence[Pairs], in_air: Sequence[Pixels], lamp_lit: Pairs
    ) -> None:
        self._datasets, self._in_air, self._lamp_lit = datasets, in_air, lamp_lit

    def draw_in_two_waters(self, rng: np.random.Generator) -> tuple[Pixels, Pixels, Pixels]:
        """Two inputs that show one scene, and their target."""
        raw, reference = _same_view(*self._any_pair(rng), rng)
        scene = reference if rng.random() < 0.5 else raw
        return submerge(scene, rng), submerge(scene, rng), reference

    def _any_pair(self, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        """Each dataset counts equally, whatever its size."""
        pairs = self._datasets[rng.choice(len(self._datasets))]
        return pairs[rng.choice(len(pairs))]

    def draw(self, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
        """An input and its target."""
        kind = rng.choice(list(SHARES), p=list(SHARES.values()))
        if kind == "open water":
            water_bgr = augment.open_water(VIEW_WH, rng)
            return water_bgr, water_bgr
        raw, reference = self._any_pair(rng)
        if kind == "lamp-lit footage" and self._lamp_lit:
            raw, reference = self._lamp_lit[rng.choice(len(self._lamp_lit))]
        elif kind == "in air" and self._in_air:
            # There are few of these, and any order of their channels is as good a picture.
            picture = self._in_air[rng.choice(len(self._in_air))]
            raw = reference = np.take(picture, rng.permutation(3), 2)
        elif kind in ("in air", "reference"):
            raw = reference
        raw, reference = _same_view(raw, reference, rng)
        if kind in ("pair", "other water") and rng.random() < BLENDED_SHARE:
            other, share = _same_view(*self._any_pair(rng), rng), rng.uniform(0, 0.5)
            raw = cv2.addWeighted(raw, 1 - share, other[0], share, 0)
            reference = cv2.addWeighted(reference, 1 - share, other[1], share, 0)
        if kind == "other water":
            raw = augment.change_water(raw, rng, strength=0.6 * rng.random())
        elif kind == "thick water":
            raw = submerge(raw, rng)
        elif kind == "under a lamp":
            raw = add_lamp(raw, rng)
        return raw, reference


def _same_view(raw: Pixels, reference: Pixels, rng: np.random.Generator) -> tuple[Pixels, Pixels]:
    size = np.array(raw.shape[:2])
    height, width = window = np.maximum(size * rng.uniform(0.6, 1.15, 2).clip(max=1), 1).astype(int)
    top, left = rng.integers(size - window + 1)
    mirrored, transposed = rng.random(2) < (0.5, 0.15)

    def view(image: Pixels) -> Pixels:
        image = cv2.resize(
            image[top : top + height, left : left + width], VIEW_WH, interpolation=cv2.INTER_NEAREST
        )
        image = cv2.flip(image, 1) if mirrored else image
        return cv2.transpose(image) if transposed else image

    return view(raw), view(reference)
