"""Which back end runs the models."""

import logging

from uw_perception.common.hardware import has_nvidia_gpu
from uw_perception.errors import BackendError
from uw_perception.runtime.backend import Backend
from uw_perception.runtime.cpu import CpuBackend
from uw_perception.runtime.models import Model
from uw_perception.runtime.tensorrt.loading import load_tensorrt_backend

log = logging.getLogger(__name__)


def open_backend(
    name: str, enhancer: Model | None, detector: Model | None, threads: int
) -> Backend:
    if name == "cpu":
        return CpuBackend(enhancer, detector, threads)
    try:
        return load_tensorrt_backend(enhancer, detector, threads)
    except BackendError as error:
        if name == "tensorrt":
            raise
        if has_nvidia_gpu():
            log.warning("Using the CPU although this machine has an NVIDIA GPU. %s", error)
        else:
            log.info("Using the CPU, as this machine has no NVIDIA GPU.")
        return CpuBackend(enhancer, detector, threads)
