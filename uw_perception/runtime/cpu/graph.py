"""An ONNX graph with one input and one output, run by OpenVINO."""

import importlib
import sys
from functools import cache
from typing import Any

from numpy.typing import NDArray


def import_openvino() -> Any:
    """OpenVINO without its model converter, whose import reports usage to an analytics server."""
    if "openvino" not in sys.modules:
        sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("openvino")
        finally:
            del sys.modules["openvino.tools.ovc"]
    return sys.modules["openvino"]


@cache
def shared_core() -> Any:
    """One for the whole process, never freed.

    Each core gives its thread a new signal stack. If cores end out of order, the thread is left
    with a freed one, and the next Ctrl-C is a segmentation fault.
    """
    return import_openvino().Core()


class OpenVinoGraph:
    """A compiled graph. Its input and output are given without their batch of one."""

    def __init__(self, graph: Any, *, allow_bf16: bool = False, threads: int = 0) -> None:
        """`graph` is an ONNX file's bytes or OpenVINO's model. 0 threads is one for each core."""
        core = shared_core()
        model = core.read_model(graph) if isinstance(graph, bytes) else graph
        has_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "bf16" if allow_bf16 and has_bf16 else "f32",
            "INFERENCE_NUM_THREADS": threads,
            # The camera driver and the rest of the vehicle share these cores.
            "ENABLE_CPU_PINNING": False,
        }
        try:
            compiled = core.compile_model(model, "CPU", settings)
        except RuntimeError:
            # OpenVINO offers bf16 even where ONEDNN_MAX_CPU_ISA has ruled its kernels out.
            settings["INFERENCE_PRECISION_HINT"] = "f32"
            compiled = core.compile_model(model, "CPU", settings)
        self._request = compiled.create_infer_request()
        self.output_name: str = compiled.output(0).any_name

    @property
    def input_shape(self) -> tuple[int, ...]:
        """Of a graph of fixed size."""
        return tuple(self._request.get_input_tensor().shape)[1:]

    def run(self, values: NDArray[Any]) -> NDArray[Any]:
        """Gives the runtime's own buffer, which the next run overwrites."""
        outputs = self._request.infer(values[None], share_inputs=True, share_outputs=True)
        output: NDArray[Any] = outputs[0][0]
        return output
