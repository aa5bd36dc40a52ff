"""One TensorRT engine, with its buffers."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from uw_perception.errors import BackendError
from uw_perception.runtime.tensorrt.builder import EngineRefusedError, Profile
from uw_perception.runtime.tensorrt.cuda import Buffer, Gpu

log = logging.getLogger(__name__)
# Waits for the stream if it must, and gives the outputs by name, without their batch.
PendingTensors = Callable[[], dict[str, NDArray[Any]]]
DTYPES = {"FLOAT": np.float32, "HALF": np.float16, "UINT8": np.uint8, "INT32": np.int32}
CANNOT_LOAD = (
    "TensorRT could not load an engine; the GPU may be out of memory. "
    "If it is not, run: uw build-engine --force"
)


class Engine:
    """An engine of one size is replayed as a CUDA graph; any other changes size with no wait."""

    def __init__(
        self, gpu: Gpu, runtime: Any, plan: bytes, profile: Profile, max_bytes: float
    ) -> None:
        self._gpu, self._profile = gpu, profile
        # TensorRT requires the runtime to outlive the engine, and the engine its context.
        self._runtime = runtime
        self._engine = engine = runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise BackendError(CANNOT_LOAD)
        is_recent = hasattr(engine, "device_memory_size_v2")
        needed = engine.device_memory_size_v2 if is_recent else engine.device_memory_size
        if needed > max_bytes:
            raise EngineRefusedError(f"The engine would reserve {needed / 1e6:.0f} MB.")
        self._context = engine.create_execution_context()
        if self._context is None:
            raise BackendError(CANNOT_LOAD)
        self._inputs: dict[str, Buffer] = {}
        self._outputs: dict[str, Buffer] = {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            side = self._inputs if engine.get_tensor_mode(name).name == "INPUT" else self._outputs
            side[name] = Buffer(gpu, DTYPES[engine.get_tensor_dtype(name).name])
        self._shape: tuple[int, ...] = ()
        self._graph: Any = None
        self._pending: PendingTensors = dict

    def takes(self, image: NDArray[Any]) -> bool:
        return all(side <= most for side, most in zip(image.shape, self._profile[-1], strict=True))

    def start(self, **inputs: NDArray[Any]) -> PendingTensors:
        """Queues one run. The image comes first; inputs that the graph lacks are unused."""
        # The last run's outputs leave the buffers first, so they can be asked for at any time.
        self._pending()
        image_name, image = next(iter(inputs.items()))
        is_new_shape = image.shape != self._shape
        if is_new_shape:
            self._bind(image_name, image.shape)
        for name, buffer in self._inputs.items():
            buffer.upload(inputs[name])
        if self._graph is None:
            self._execute()
        else:
            self._gpu.call("cudaGraphLaunch", self._graph, self._gpu.stream)
        for buffer in self._outputs.values():
            buffer.start_download()
        if is_new_shape and self._profile[0] == self._profile[-1]:
            self._capture()
        self._pending = cache(lambda: {name: each.read() for name, each in self._outputs.items()})
        return self._pending

    def _bind(self, image_name: str, shape: tuple[int, ...]) -> None:
        self._shape = ()
        accepted = self._context.set_input_shape(image_name, (1, *shape))
        for name, buffer in (self._inputs | self._outputs).items() if accepted else ():
            buffer.resize(tuple(self._context.get_tensor_shape(name)))
            accepted &= self._context.set_tensor_address(name, buffer.address)
        if not accepted:
            raise BackendError(
                "TensorRT refused the engine's inputs; run `uw export` on the model."
            )
        self._shape = shape

    def _capture(self) -> None:
        """A graph holds shapes and addresses, and can be captured only after a run with them."""
        self._gpu.wait()
        try:
            self._graph = self._gpu.capture(self._execute)
        except BackendError as error:
            log.warning("This engine runs without a CUDA graph, a little more slowly. %s", error)

    def _execute(self) -> None:
        if not self._context.execute_async_v3(int(self._gpu.stream)):
            raise BackendError("TensorRT could not run an engine.")

    def close(self) -> None:
        if self._graph is not None:
            self._gpu.call("cudaGraphExecDestroy", self._graph)
        del self._context, self._engine, self._runtime
        for buffer in (self._inputs | self._outputs).values():
            buffer.close()
