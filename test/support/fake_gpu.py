"""Stand-ins for CUDA and TensorRT, so that the code which drives them runs without a GPU.

The stream runs nothing until it is waited for, so a missing wait gives wrong results here too.
Engines run the shipped GPU graphs in ONNX Runtime.
"""

import ctypes
import math
from functools import cache
from types import SimpleNamespace

import numpy as np
import onnxruntime
from cuda.bindings import runtime as real

from uw_perception.common.hardware import has_nvidia_gpu

DTYPES = {"tensor(uint8)": ("UINT8", np.uint8), "tensor(float)": ("FLOAT", np.float32)}


@cache
def open_session(onnx):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(onnx, options, ["CPUExecutionProvider"])


class FakeCuda:
    def __init__(self):
        self.name, self.multiprocessors = b"Fake GPU\0\0", 8
        self.memory, self.graphs, self.queue, self.calls = {}, {}, [], []
        self.capturing = None

    def __getattr__(self, name):
        if not hasattr(type(self), f"_{name}"):
            return getattr(real, name)

        def call(*arguments):
            self.calls.append(name)
            # With no GPU the real call does nothing, but it does check its arguments' types.
            if not has_nvidia_gpu():
                getattr(real, name)(*arguments)
            return real.cudaError_t.cudaSuccess, getattr(self, f"_{name}")(*arguments)

        return call

    def enqueue(self, work):
        (self.queue if self.capturing is None else self.capturing).append(work)

    def view(self, address, shape, dtype):
        return np.frombuffer(self.memory[address], dtype, math.prod(shape)).reshape(shape)

    def _cudaGetDeviceCount(self):
        return 1

    def _cudaGetDeviceProperties(self, device):
        return SimpleNamespace(
            name=self.name, major=8, minor=7, multiProcessorCount=self.multiprocessors
        )

    def _cudaStreamCreateWithFlags(self, flags):
        return real.cudaStream_t(1000)

    def _cudaStreamDestroy(self, stream):
        assert not self.queue

    def _cudaStreamSynchronize(self, stream):
        assert self.capturing is None
        while self.queue:
            self.queue.pop(0)()

    def _cudaMalloc(self, size):
        block = ctypes.create_string_buffer(size)
        self.memory[ctypes.addressof(block)] = block
        return ctypes.addressof(block)

    def _cudaFree(self, address):
        del self.memory[address]

    _cudaMallocHost, _cudaFreeHost = _cudaMalloc, _cudaFree

    def _cudaMemcpyAsync(self, target, source, size, kind, stream):
        self.enqueue(lambda: ctypes.memmove(self.memory[target], self.memory[source], size))

    def _cudaStreamBeginCapture(self, stream, mode):
        self.capturing = []

    def _keep_graph(self, work):
        handle = 1 + max(self.graphs, default=0)
        self.graphs[handle] = work
        return handle

    def _cudaStreamEndCapture(self, stream):
        work, self.capturing = self.capturing, None
        return real.cudaGraph_t(self._keep_graph(work))

    def _cudaGraphInstantiate(self, graph, flags):
        return real.cudaGraphExec_t(self._keep_graph(self.graphs[int(graph)]))

    def _cudaGraphLaunch(self, graph, stream):
        self.queue += self.graphs[int(graph)]

    def _cudaGraphDestroy(self, graph):
        del self.graphs[int(graph)]

    _cudaGraphExecDestroy = _cudaGraphDestroy


class FakeEngine:
    """An engine and its execution context in one."""

    def __init__(self, tensorrt, plan):
        onnx, self.profile = tensorrt.plans[plan]
        self.tensorrt, self.session = tensorrt, open_session(onnx)
        self.inputs = [each.name for each in self.session.get_inputs()]
        self.tensors = {t.name: t for t in self.session.get_outputs() + self.session.get_inputs()}
        self.num_io_tensors, self.shapes, self.addresses = len(self.tensors), {}, {}
        # TensorRT 8 has only the first name, and 11 only the second.
        name = "device_memory_size" + "_v2" * (not tensorrt.__version__.startswith("8"))
        setattr(self, name, tensorrt.bytes_per_value * math.prod(self.profile[-1]))

    def create_execution_context(self):
        return None if self.tensorrt.is_out_of_memory else self

    def get_tensor_name(self, index):
        return sorted(self.tensors)[index]

    def get_tensor_mode(self, name):
        return SimpleNamespace(name="INPUT" if name in self.inputs else "OUTPUT")

    def get_tensor_dtype(self, name):
        return SimpleNamespace(name=DTYPES[self.tensors[name].type][0])

    def get_tensor_shape(self, name):
        shape = self.shapes.get(name, self.tensors[name].shape)
        if name == "enhanced_bgr":
            return (*self.shapes[self.inputs[0]][:3], 3)
        if all(isinstance(side, int) for side in shape):
            return shape
        zeros = {n: np.zeros(self.get_tensor_shape(n), self.dtype(n)) for n in self.inputs}
        return self.session.run([name], zeros)[0].shape

    def dtype(self, name):
        return DTYPES[self.tensors[name].type][1]

    def set_input_shape(self, name, shape):
        self.shapes[name] = shape
        return bool(np.all(np.clip(shape[1:], self.profile[0], self.profile[-1]) == shape[1:]))

    def set_tensor_address(self, name, address):
        self.addresses[name] = address
        return True

    def execute_async_v3(self, stream):
        shapes = {name: self.get_tensor_shape(name) for name in self.inputs}
        addresses, cuda = dict(self.addresses), self.tensorrt.cuda

        def run():
            inputs = {n: cuda.view(addresses[n], shapes[n], self.dtype(n)) for n in shapes}
            name = self.session.get_outputs()[0].name
            output = self.session.run(None, inputs)[0]
            target = cuda.view(addresses[name], output.shape, output.dtype)
            target[...] = output + self.tensorrt.errors.get(name, 0)

        cuda.enqueue(run)
        return True


class FakeTensorRt:
    """Its plans stand for ONNX graphs. `errors` are added to the outputs they name."""

    def __init__(self, cuda):
        self.__version__ = "10.3.0"
        self.cuda, self.errors, self.builds = cuda, {}, 0
        self.plans, self.bytes_per_value, self.is_out_of_memory = {}, 0, False

    class Logger(int):
        WARNING = 2

    def Runtime(self, logger):
        return self

    def build_plan(self, onnx, profile):
        self.builds += 1
        plan = b"Plan number %d" % len(self.plans)
        self.plans[plan] = (onnx, profile)
        return plan

    def deserialize_cuda_engine(self, plan):
        return FakeEngine(self, plan)
