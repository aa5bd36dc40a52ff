"""Compiles an ONNX graph to a TensorRT plan, with only calls that 8.6 to 11 all have.

The compiler runs in a child process: Ctrl-C can end it at once, and its gigabyte of working memory
goes back to the vehicle afterwards.
"""

import importlib
import json
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from uw_perception.errors import BackendError

# The least, the usual and the greatest shape of a graph's first input, without its batch.
Profile = tuple[tuple[int, ...], ...]
WORKSPACE_BYTES = 2 << 30
# Faults of the moment, which say nothing about the graph.
OUTSIDE_SIGNALS = (signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
SHORTAGE = re.compile(r"out ?of ?memory|MemoryError|bad_alloc|insufficient memory|no space", re.I)


class EngineRefusedError(BackendError):
    """An engine cannot be built or is not fit to use, and building it again would not help."""


def build_plan(onnx: bytes, profile: Profile, library: str = "tensorrt") -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        plan_path = Path(folder, "plan")
        child = subprocess.run(
            [sys.executable, "-m", __name__, library, json.dumps(profile), plan_path],
            input=onnx,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # Where this package is importable, even from a checkout that was never installed.
            cwd=Path(__file__).parents[3],
            check=False,
        )
        if child.returncode:
            said = child.stdout.decode(errors="replace")
            reason = " ".join(said.splitlines()[-3:]) or f"it ended with status {child.returncode}."
            may_pass = -child.returncode in OUTSIDE_SIGNALS or SHORTAGE.search(said)
            kind = BackendError if may_pass else EngineRefusedError
            raise kind(f"TensorRT could not build an engine: {reason}")
        return plan_path.read_bytes()


def compile_plan(trt: Any, logger: Any, onnx: bytes, profile: Profile) -> bytes:
    builder = trt.Builder(logger)
    flags = trt.NetworkDefinitionCreationFlag
    # The graph's own types say what is FP16. TensorRT 8 cannot be told to follow them.
    follows_types = hasattr(flags, "STRONGLY_TYPED")
    flag = flags.STRONGLY_TYPED if follows_types else flags.EXPLICIT_BATCH
    network = builder.create_network(1 << int(flag))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(onnx):
        sys.exit(" ".join(parser.get_error(i).desc() for i in range(parser.num_errors)))

    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE_BYTES)
    image = network.get_input(0)
    if -1 in tuple(image.shape):
        shapes = builder.create_optimization_profile()
        shapes.set_shape(image.name, *((1, *shape) for shape in profile))
        config.add_optimization_profile(shapes)
    if not follows_types:
        _allow_fp16_where_typed(trt, network, config)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        sys.exit(1)
    return bytes(plan)


def _allow_fp16_where_typed(trt: Any, network: Any, config: Any) -> None:
    """Left free, TensorRT 8 would also put pixel coordinates and corrections in FP16."""
    for layer in (network.get_layer(i) for i in range(network.num_layers)):
        tensors = [layer.get_input(i) for i in range(layer.num_inputs)]
        tensors += [layer.get_output(i) for i in range(layer.num_outputs)]
        types = {tensor.dtype for tensor in tensors if tensor is not None}
        if trt.float16 in types:
            config.set_flag(trt.BuilderFlag.FP16)
            config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
        elif types == {trt.float32} and layer.type != trt.LayerType.CONVOLUTION:
            layer.precision = trt.float32


def _main(library: str, profile: str, plan_path: str) -> None:
    trt = importlib.import_module(library)
    logger = trt.Logger(trt.Logger.WARNING)
    plan = compile_plan(trt, logger, sys.stdin.buffer.read(), json.loads(profile))
    Path(plan_path).write_bytes(plan)


if __name__ == "__main__":
    _main(*sys.argv[1:])
