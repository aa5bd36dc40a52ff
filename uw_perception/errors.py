"""Faults that a user can put right. Commands and nodes show them as one sentence."""


class UwError(Exception):
    """Something given to us cannot be used; the message names the cause."""


class FrameError(UwError, ValueError):
    """One frame is unusable. The next may be fine."""


class InputError(UwError, ValueError):
    """A source, dataset or option is unusable."""


class PositionError(UwError):
    """A frame's objects cannot be given positions. Its other results are good."""


class ModelError(UwError):
    """A model folder is missing or damaged."""


class BackendError(UwError):
    """A back end cannot run on this machine."""
