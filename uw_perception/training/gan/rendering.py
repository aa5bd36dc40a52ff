"""A trained synthesiser as a function of one picture."""

from collections.abc import Callable
from pathlib import Path

import cv2
import torch

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.enhance.classical.levels import to_pixels
from uw_perception.enhance.upsampling import apply_within
from uw_perception.errors import ModelError
from uw_perception.runtime.models import CARD_NAME, open_model
from uw_perception.training.detector.crops import to_batch
from uw_perception.training.gan.training import WATER_FOLDER
from uw_perception.training.model_files import load_net

LIMIT_WH = (640, 512)


def load_synthesiser(run_folder: Path, seed: int = 0) -> Callable[[Pixels, Floats], Pixels]:
    """The function takes an in-air picture and its range in metres."""
    if not (run_folder / WATER_FOLDER / CARD_NAME).exists():
        raise ModelError(f"{run_folder} holds no model of water; `uw train gan` makes one.")
    net = load_net(open_model("water", run_folder / WATER_FOLDER)).eval()
    torch.manual_seed(seed)

    @torch.no_grad()
    def render(air_bgr: Pixels, range_m: Floats) -> Pixels:
        def render_small(view_bgr: Pixels) -> Pixels:
            view_m = cv2.resize(range_m, view_bgr.shape[1::-1])[..., None]
            images, ranges = (to_batch([each], torch.device("cpu")) for each in (view_bgr, view_m))
            return to_pixels(net(images / 255, ranges)[0].permute(1, 2, 0).numpy())

        return apply_within(air_bgr, render_small, LIMIT_WH)

    return render
