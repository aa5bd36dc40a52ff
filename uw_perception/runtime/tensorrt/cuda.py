"""The few CUDA runtime calls that we need, with errors raised.

The runtime API binds the device's primary context to whichever thread calls it, so an engine made
on one thread runs on another.
"""

import ctypes
import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from uw_perception.errors import BackendError


class Gpu:
    """The first visible GPU, and one stream on it."""

    def __init__(self) -> None:
        try:
            self.api: Any = importlib.import_module("cuda.bindings.runtime")
        except ImportError as error:
            raise BackendError(
                "TensorRT needs cuda-bindings; install the release that matches CUDA's major "
                "version, such as pip install 'cuda-bindings==12.*'."
            ) from error
        if not self.call("cudaGetDeviceCount"):
            raise BackendError("CUDA finds no GPU.")
        properties = self.call("cudaGetDeviceProperties", 0)
        name = properties.name.rstrip(b"\0").decode()
        self.description = f"{name} (compute capability {properties.major}.{properties.minor})"
        # Graphs cannot be captured on the default stream.
        self.stream = self.call("cudaStreamCreateWithFlags", self.api.cudaStreamNonBlocking)
        self._closed = False

    def call(self, function: str, *arguments: Any) -> Any:
        try:
            status, *values = getattr(self.api, function)(*arguments)
        except RuntimeError as error:
            raise BackendError(f"CUDA cannot be loaded: {error}") from error
        if status != self.api.cudaError_t.cudaSuccess:
            raise BackendError(f"CUDA's {function} failed with {status.name}.")
        return values[0] if values else None

    def wait(self) -> None:
        self.call("cudaStreamSynchronize", self.stream)

    def capture(self, enqueue: Callable[[], None]) -> Any:
        """Record the work that `enqueue` puts on the stream, as a graph ready to launch."""
        mode = self.api.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        self.call("cudaStreamBeginCapture", self.stream, mode)
        try:
            enqueue()
        finally:
            graph = self.call("cudaStreamEndCapture", self.stream)
        try:
            return self.call("cudaGraphInstantiate", graph, 0)
        finally:
            self.call("cudaGraphDestroy", graph)

    def close(self, *users: Any) -> None:
        """Closes the engines and buffers that use the stream first, once its work is done."""
        if self._closed:
            return
        self._closed = True
        self.wait()
        for each in users:
            each.close()
        self.call("cudaStreamDestroy", self.stream)


class Buffer:
    """Device memory with a pinned twin on the host."""

    def __init__(self, gpu: Gpu, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._gpu = gpu
        self.shape = shape
        self._size = math.prod(shape) * np.dtype(dtype).itemsize
        self.address = int(gpu.call("cudaMalloc", self._size))
        self._pinned = int(gpu.call("cudaMallocHost", self._size))
        memory = (ctypes.c_char * self._size).from_address(self._pinned)
        self._host = np.frombuffer(memoryview(memory), dtype).reshape(shape)

    def upload(self, values: NDArray[Any]) -> None:
        """The stream must have finished this buffer's last upload."""
        self._host[...] = values
        self._copy(self.address, self._pinned, self._gpu.api.cudaMemcpyKind.cudaMemcpyHostToDevice)

    def download(self) -> NDArray[Any]:
        """Waits for the stream, and returns a copy of the batch's one item."""
        self._copy(self._pinned, self.address, self._gpu.api.cudaMemcpyKind.cudaMemcpyDeviceToHost)
        self._gpu.wait()
        return np.array(self._host[0])

    def _copy(self, target: int, source: int, kind: Any) -> None:
        self._gpu.call("cudaMemcpyAsync", target, source, self._size, kind, self._gpu.stream)

    def close(self) -> None:
        del self._host
        self._gpu.call("cudaFree", self.address)
        self._gpu.call("cudaFreeHost", self._pinned)
