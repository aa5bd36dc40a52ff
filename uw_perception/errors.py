"""Faults that a user can put right. Commands and nodes show them as one sentence."""

from typing import Literal

PositionFault = Literal["calibration", "transform", "range", "bottom_lock", "depth"]


class UwError(Exception):
    """Something given to us cannot be used; the message names the cause."""


class FrameError(UwError, ValueError):
    """One frame is unusable. The next may be fine."""


class InputError(UwError, ValueError):
    """A source, dataset or option is unusable."""


class PositionError(UwError):
    """A frame's objects cannot be given positions. Its other results are good."""

    def __init__(self, kind: PositionFault, message: str) -> None:
        super().__init__(message)
        self.kind = kind  # the same for as long as a fault lasts, unlike the message's figures


class ModelError(UwError):
    """A model folder is missing or damaged."""


class BackendError(UwError):
    """A back end cannot run on this machine."""
