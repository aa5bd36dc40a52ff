"""Which back end runs the models."""

import importlib
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from uw_perception.common.hardware import has_nvidia_gpu
from uw_perception.detect.detections import score_logits
from uw_perception.errors import BackendError
from uw_perception.runtime.backend import Backend
from uw_perception.runtime.detectors.base import Detector, FindCandidates
from uw_perception.runtime.enhanced_frame import RawFrame
from uw_perception.runtime.enhancers import Enhance, Enhancer

log = logging.getLogger(__name__)


class LoadedModels(NamedTuple):
    """An enhancer and a detector, ready to run on one back end."""

    backend: Backend
    enhance: Enhance
    find_candidates: FindCandidates | None


def load_models(
    name: str, enhancer: Enhancer | None, detector: Detector | None, threads: int
) -> LoadedModels:
    """Each name in `options.BACKENDS` but 'auto' is a folder here, with an `open_backend`."""
    if name == "auto":
        try:
            return load_models("tensorrt", enhancer, detector, threads)
        except BackendError as error:
            if has_nvidia_gpu():
                log.warning("Using the CPU although this machine has an NVIDIA GPU. %s", error)
            else:
                log.info("Using the CPU, as this machine has no NVIDIA GPU.")
            return load_models("cpu", enhancer, detector, threads)
    backend = importlib.import_module(f"{__package__}.{name}.backend").open_backend(threads)
    with ExitStack() as on_failure, ThreadPoolExecutor(1) as beside:
        on_failure.callback(backend.close)
        if detector:
            # Numba's first call is half of a start, and compiling a network leaves the GIL free.
            beside.submit(score_logits, np.zeros((1, 5), np.float32), 0.5)
        enhance = enhancer.load(backend) if enhancer else lambda image_bgr, *_: RawFrame(image_bgr)
        find_candidates = detector.load(backend) if detector else None
        on_failure.pop_all()
    return LoadedModels(backend, enhance, find_candidates)
