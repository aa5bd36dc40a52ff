"""An ONNX graph with one input and one output, run by OpenVINO."""

import importlib
import sys
from functools import cache, cached_property
from typing import Any

from uw_perception.common.arrays import Floats, Pixels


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
        self.output_names: set[str] = compiled.output(0).names

    @cached_property
    def input(self) -> Pixels:
        """The runtime's own buffer, for a graph of fixed size."""
        buffer: Pixels = self._request.get_input_tensor().data[0]
        return buffer

    def run_on(self, picture: Pixels) -> Pixels:
        output: Pixels = self._request.infer(picture[None])[0][0]
        return output

    def run(self) -> Floats:
        """Gives the runtime's own buffer, which the next run overwrites."""
        self._request.infer(share_outputs=True)
        output: Floats = self._request.get_output_tensor(0).data[0]
        return output
