"""Each kind of enhancer, how it is run, and which kind a name stands for."""

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

import cv2
import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.enhance import classical
from uw_perception.enhance.correction import weaken
from uw_perception.enhance.upsampling import ImageFunction, apply_within
from uw_perception.enhance.waternet_inputs import waternet_inputs
from uw_perception.errors import FrameError, ModelError
from uw_perception.runtime.backend import Backend
from uw_perception.runtime.cpu.predictor import Predictor
from uw_perception.runtime.enhanced_frame import EnhancedFrame
from uw_perception.runtime.models import Model, ModelChoice, is_none, open_model, shipped_folders

ENTRY_POINT_GROUP = "uw_perception.enhancers"
Smooth = Callable[[Floats], Floats]
# Takes a frame, the strength, and what smooths a correction over time, if the frame has a time.
Enhance = Callable[[Pixels, float, Smooth | None], EnhancedFrame]


class CorrectionModel(Model):
    """Our own kind, which predicts a correction."""

    stage = "predict"

    def load(self, backend: Backend) -> Enhance:
        predictor, correct = Predictor(self), backend.load_corrector(self)

        def enhance(image_bgr: Pixels, strength: float, smooth: Smooth | None) -> EnhancedFrame:
            correction = predictor.predict(image_bgr)
            return correct(
                image_bgr, weaken(smooth(correction) if smooth else correction, strength)
            )

        return enhance


class ImageToImageModel(Model):
    """A network that draws a new picture, such as Water-Net."""

    stage = "apply"

    def load(self, backend: Backend) -> Enhance:
        network = backend.load_image_network(self)
        is_waternet = self.card.architecture == "waternet"
        run = (lambda image_bgr: network(waternet_inputs(image_bgr))) if is_waternet else network
        return partial(_blend, partial(apply_within, function=run, limit_wh=self.card.input_wh))


@dataclass(frozen=True)
class Method:
    """An enhancer that is a function: one of the classical ones, or another package's."""

    name: str
    enhance: ImageFunction
    stage = "apply"

    def load(self, backend: Backend) -> Enhance:
        return partial(_blend, self.enhance)


Enhancer = CorrectionModel | ImageToImageModel | Method


def _blend(function: ImageFunction, image_bgr: Pixels, strength: float, _: object) -> EnhancedFrame:
    picture_bgr = function(image_bgr)
    if strength < 1:
        picture_bgr = cv2.addWeighted(picture_bgr, strength, image_bgr, 1 - strength, 0)
    return EnhancedFrame(picture_bgr)


def enhancer_names() -> list[str]:
    plugins = sorted(metadata.entry_points(group=ENTRY_POINT_GROUP).names)
    return list(dict.fromkeys([*shipped_folders("enhancer"), *classical.NAMES, *plugins]))


def open_enhancer(choice: ModelChoice) -> Enhancer | None:
    if choice is None or is_none(choice):
        return None
    if not isinstance(choice, str) or choice in shipped_folders("enhancer"):
        return _open_folder(choice)
    if choice in classical.NAMES:
        module = importlib.import_module(f"{classical.__name__}.{choice.replace('-', '_')}")
        return Method(choice, module.enhance)
    if Path(choice).expanduser().is_dir():
        return _open_folder(choice)
    plugins = metadata.entry_points(group=ENTRY_POINT_GROUP)
    if choice not in plugins.names:
        names = [*enhancer_names(), "none"]
        raise ModelError(
            f"The enhancer '{choice}' is neither a model folder nor one of: {', '.join(names)}."
        )
    try:
        return Method(choice, partial(_guarded, choice, plugins[choice].load()))
    except Exception as error:
        raise ModelError(f"The enhancer '{choice}' cannot be loaded: {error!r}") from error


def _open_folder(choice: str | os.PathLike[str]) -> Enhancer:
    model = open_model("enhancer", choice)
    kind = ImageToImageModel if model.card.is_image_to_image else CorrectionModel
    return kind(model.folder, model.card)


def _guarded(name: str, enhance: ImageFunction, image_bgr: Pixels) -> Pixels:
    """Another package's fault costs one frame, and its buffers are never the caller's."""
    try:
        enhanced_bgr = np.array(enhance(image_bgr.copy()), order="C")
    except Exception as error:
        raise FrameError(f"The enhancer '{name}' failed: {error!r}") from error
    if enhanced_bgr.shape != image_bgr.shape or enhanced_bgr.dtype != np.uint8:
        raise FrameError(
            f"The enhancer '{name}' must return uint8 of shape {image_bgr.shape}, not "
            f"{enhanced_bgr.dtype} of {enhanced_bgr.shape}."
        )
    return enhanced_bgr
