"""A few hundred frames that stand for footage of any length."""

from collections.abc import Callable

import cv2
import numpy as np
from tqdm import tqdm

from uw_perception.common.arrays import Pixels
from uw_perception.errors import FrameError, InputError
from uw_perception.frames.skips import SkippedFrames
from uw_perception.frames.sources import open_source

MIN_FRAMES = 16
MIN_SIDE_PX = 32
BLACK_LEVEL = 6
# Between the darkest and the brightest patch of a frame that shows anything.
MIN_RANGE_LEVELS = 2


def sample_footage(
    location: str, topic: str | None, most: int, resize: Callable[[Pixels], Pixels]
) -> list[Pixels]:
    """Up to `most` different frames, evenly spread and in order, without black or blank ones."""
    source = open_source(location, topic)
    stride = max((source.count or 0) // most, 1)
    kept: dict[bytes, Pixels] = {}
    skipped, tried, black, blank = SkippedFrames(), 0, 0, 0
    frames = tqdm(source.frames(), "Reading the footage", source.count, leave=False, disable=None)
    for index, frame in enumerate(frames):
        if index % stride:
            continue
        tried += 1
        try:
            image_bgr = frame.decode_bgr()
            if min(image_bgr.shape[:2]) < MIN_SIDE_PX:
                raise FrameError(f"Frames need {MIN_SIDE_PX} pixels a side to learn from.")
        except FrameError as error:
            skipped.add(error)
            continue
        patches = cv2.resize(image_bgr, (32, 32), interpolation=cv2.INTER_AREA)
        if np.percentile(patches.max(2), 99) < BLACK_LEVEL:
            black += 1
        elif np.ptp(patches, (0, 1)).max() < MIN_RANGE_LEVELS:
            blank += 1
        else:
            kept[patches.tobytes()] = resize(image_bgr)
        # A video's header may understate its length.
        if len(kept) == 2 * most:
            kept, stride = dict(list(kept.items())[::2]), 2 * stride
    if black == tried > 0:
        raise InputError(f"{location} is all black; check the lens cap, the lamps and the topic.")
    if len(kept) < MIN_FRAMES:
        raise InputError(
            f"{location} is too little footage: it has {len(kept)} different usable frames, and "
            f"{MIN_FRAMES} are needed ({black} were black, {blank} blank, {skipped.count} bad)."
        )
    images_bgr = list(kept.values())
    return [images_bgr[i] for i in np.linspace(0, len(kept) - 1, min(most, len(kept)), dtype=int)]
