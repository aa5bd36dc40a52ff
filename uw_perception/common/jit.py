"""Numba kernels that still run when their cache cannot be used."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

log = logging.getLogger(__name__)
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(*, fastmath: bool = False) -> Callable[[Function], Function]:
    """Compiles at the first call with each set of types, and releases the GIL.

    Plain loops compile in a tenth of the time that array code takes, and a first start waits.
    """

    def decorate(function: Function) -> Function:
        compiled: list[Any] = []

        @wraps(function)
        def call(*arguments: Any) -> Any:
            try:
                if not compiled:
                    compiled.append(numba.njit(function, nogil=True, fastmath=fastmath, cache=True))
                return compiled[-1](*arguments)
            # A read-only or full disk, or a file that a power cut tore, each fail in their own way.
            except Exception as error:
                compiled[:] = [numba.njit(function, nogil=True, fastmath=fastmath)]
                result = compiled[-1](*arguments)
                log.warning("Numba's cache cannot be used, so each start is slower: %r", error)
                return result

        return cast(Function, call)

    return decorate


def flat_rows(image: NDArray[Any]) -> NDArray[Any]:
    """Always contiguous and read-only, so that one compiled version serves every caller."""
    rows = np.ascontiguousarray(image).reshape(len(image), -1)
    rows.flags.writeable = False
    return rows
