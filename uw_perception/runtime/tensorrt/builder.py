"""Compiles an ONNX graph to a TensorRT plan, with only calls that 8.6 to 11 all have.

The compiler runs in a child process: Ctrl-C can end it at once, and its gigabyte of working memory
goes back to the vehicle afterwards.
"""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from uw_perception.errors import BackendError
from uw_perception.runtime.models import MAX_REDRAWN_SIDE_PX

MAX_SIDE_PX = 4096
# One engine serves every size of frame, so a change of resolution never stalls a dive.
# These are the least, the usual and the greatest height and width, by the input's name.
SIZES_HW = {
    "frame_bgr": ((1, 1), (1080, 1920), (MAX_SIDE_PX, MAX_SIDE_PX)),
    "picture": ((16, 16), (360, 640), (MAX_REDRAWN_SIDE_PX, MAX_REDRAWN_SIDE_PX)),
}
WORKSPACE_BYTES = 2 << 30


def build_plan(onnx: bytes, library: str = "tensorrt") -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        plan_path = Path(folder, "plan")
        child = subprocess.run(
            [sys.executable, "-m", __name__, library, plan_path],
            input=onnx,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            # Where this package is importable, even from a checkout that was never installed.
            cwd=Path(__file__).parents[3],
            check=False,
        )
        if child.returncode:
            last_lines = child.stdout.decode(errors="replace").splitlines()[-3:]
            reason = " ".join(last_lines) or f"it ended with status {child.returncode}."
            raise BackendError(f"TensorRT could not build an engine: {reason}")
        return plan_path.read_bytes()


def _compile(trt: Any, onnx: bytes) -> bytes:
    logger = trt.Logger(trt.Logger.WARNING)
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
    # A YOLO file's input has one size.
    if sizes_hw := SIZES_HW.get(image.name):
        profile = builder.create_optimization_profile()
        profile.set_shape(image.name, *((1, *size, image.shape[3]) for size in sizes_hw))
        config.add_optimization_profile(profile)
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


if __name__ == "__main__":
    plan = _compile(importlib.import_module(sys.argv[1]), sys.stdin.buffer.read())
    Path(sys.argv[2]).write_bytes(plan)
