"""From an enhancer's name to a model or a method, and how each kind is run."""

import importlib
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

import numpy as np

from uw_perception.common.arrays import Pixels
from uw_perception.enhance import classical
from uw_perception.enhance.redrawing import Redraw, redraw_within
from uw_perception.enhance.waternet_inputs import waternet_inputs
from uw_perception.errors import FrameError, ModelError
from uw_perception.runtime.backend import Backend
from uw_perception.runtime.models import Model, ModelChoice, is_none, open_model, shipped_folders

ENTRY_POINT_GROUP = "uw_perception.enhancers"


@dataclass(frozen=True)
class Method:
    """An enhancer that is a function: one of the classical ones, or another package's."""

    name: str
    enhance: Redraw


def enhancer_names() -> list[str]:
    plugins = sorted(metadata.entry_points(group=ENTRY_POINT_GROUP).names)
    return list(dict.fromkeys([*shipped_folders("enhancer"), *classical.NAMES, *plugins]))


def open_enhancer(choice: ModelChoice) -> Model | Method | None:
    if choice is None or is_none(choice):
        return None
    if not isinstance(choice, str) or choice in shipped_folders("enhancer"):
        return open_model("enhancer", choice)
    if choice in classical.NAMES:
        module = importlib.import_module(f"{classical.__name__}.{choice.replace('-', '_')}")
        return Method(choice, module.enhance)
    if Path(choice).expanduser().is_dir():
        return open_model("enhancer", choice)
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


def _guarded(name: str, enhance: Redraw, image_bgr: Pixels) -> Pixels:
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


def whole_frame_function(enhancer: Model | Method | None, backend: Backend) -> Redraw | None:
    """None unless the enhancer draws a new picture, where ours predicts a correction."""
    if isinstance(enhancer, Method):
        return enhancer.enhance
    if enhancer is None or not enhancer.card.redraws:
        return None

    def redraw(image_bgr: Pixels) -> Pixels:
        is_waternet = enhancer.card.architecture == "waternet"
        return backend.redraw(waternet_inputs(image_bgr) if is_waternet else image_bgr)

    return partial(redraw_within, redraw=redraw, limit_wh=enhancer.card.input_wh)
