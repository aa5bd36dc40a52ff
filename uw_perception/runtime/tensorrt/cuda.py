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
        # Every Orin has one name and one capability, but tactics are chosen for its size.
        self.description = (
            f"{name} (compute capability {properties.major}.{properties.minor}, "
            f"{properties.multiProcessorCount} multiprocessors)"
        )
        # Graphs cannot be captured on the default stream.
        self.stream = self.call("cudaStreamCreateWithFlags", self.api.cudaStreamNonBlocking)
        self._closed = self._is_busy = False

    def call(self, function: str, *arguments: Any) -> Any:
        try:
            status, *values = getattr(self.api, function)(*arguments)
        except RuntimeError as error:
            raise BackendError(f"CUDA cannot be loaded: {error}") from error
        if status != self.api.cudaError_t.cudaSuccess:
            raise BackendError(f"CUDA's {function} failed with {status.name}.")
        return values[0] if values else None

    def copy(self, target: int, source: int, size: int, direction: str) -> None:
        kind = getattr(self.api.cudaMemcpyKind, f"cudaMemcpy{direction}")
        self.call("cudaMemcpyAsync", target, source, size, kind, self.stream)
        self._is_busy = True

    def wait(self) -> None:
        """Every run ends in a copy, so with none since the last wait the stream is idle."""
        if self._is_busy:
            self.call("cudaStreamSynchronize", self.stream)
            self._is_busy = False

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
        """Closes the engines that use the stream first, once its work is done."""
        if self._closed:
            return
        self._closed = True
        self.wait()
        for each in users:
            each.close()
        self.call("cudaStreamDestroy", self.stream)


class Buffer:
    """Device memory with a pinned twin on the host. It only grows, so cameras can take turns."""

    def __init__(self, gpu: Gpu, dtype: DTypeLike) -> None:
        self._gpu, self._dtype = gpu, np.dtype(dtype)
        self.address = self._pinned = self._capacity = 0

    def resize(self, shape: tuple[int, ...]) -> None:
        size = math.prod(shape) * self._dtype.itemsize
        if size > self._capacity:
            self.close()
            self.address = int(self._gpu.call("cudaMalloc", size))
            self._pinned, self._capacity = int(self._gpu.call("cudaMallocHost", size)), size
        memory = (ctypes.c_char * size).from_address(self._pinned)
        self._host = np.frombuffer(memoryview(memory), self._dtype).reshape(shape)

    def upload(self, values: NDArray[Any]) -> None:
        """The stream must have finished this buffer's last upload."""
        self._host[...] = values
        self._gpu.copy(self.address, self._pinned, self._host.nbytes, "HostToDevice")

    def start_download(self) -> None:
        self._gpu.copy(self._pinned, self.address, self._host.nbytes, "DeviceToHost")

    def read(self) -> NDArray[Any]:
        """Waits for the download, and returns a copy of the batch's one item."""
        self._gpu.wait()
        return np.array(self._host[0])

    def close(self) -> None:
        self._host = np.empty((1, 0), self._dtype)
        for free, address in (("cudaFree", self.address), ("cudaFreeHost", self._pinned)):
            if address:
                self._gpu.call(free, address)
        self.address = self._pinned = self._capacity = 0
