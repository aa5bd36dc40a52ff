"""What the engines reserve and move for a 1080p frame, by TensorRT-RTX's compiler. Needs no GPU."""

import argparse
import math
import re
from typing import Any

import tensorrt_rtx as trt

from uw_perception.cli.options import add_option_flags, chosen_options
from uw_perception.runtime.models import GPU_GRAPH, open_model
from uw_perception.runtime.tensorrt.backend import MAX_WIDE_BYTES, NARROW_PROFILE, WIDE_PROFILE
from uw_perception.runtime.tensorrt.builder import Profile, compile_plan

TENSOR = re.compile(r"Name: (\S+), Dimensions: \[(.*?)\], Format/Datatype: (\w+)")
VALUE_BYTES = {"UInt8": 1, "Bool": 1, "Half": 2, "Float": 4, "Int32": 4, "Int64": 8}


class Log(trt.ILogger):
    text = ""

    def log(self, severity: Any, message: str) -> None:
        self.text += f"{message}\n"


class DetailedTensorRt:
    """The library, with a builder that describes each kernel's tensors."""

    def __getattr__(self, name: str) -> Any:
        return getattr(trt, name)

    class Builder(trt.Builder):
        def create_builder_config(self) -> Any:
            config = super().create_builder_config()
            config.profiling_verbosity = trt.ProfilingVerbosity.DETAILED
            return config


def moved_bytes(kernel: str, size_hw: tuple[int, ...]) -> int:
    """Each of its tensors is read or written once."""
    total = 0
    for _, dimensions, kind in set(TENSOR.findall(kernel)):
        sides = [int(side) for side in dimensions.split(",") if side]
        total += math.prod(sides) * (math.prod(size_hw) if -1 in sides else 1) * VALUE_BYTES[kind]
    return total


def measure(name: str, onnx: bytes, profile: Profile, log: Log) -> int:
    log.text = ""
    compile_plan(DetailedTensorRt(), log, onnx, profile)
    reserved = sum(map(int, re.findall(r"Total (?:Activation|Weights) Memory: (\d+)", log.text)))
    kernels = re.findall(r"^Name: .*", log.text, re.M)
    first = next((i for i, k in enumerate(kernels) if "Conv" in k.split(",")[0]), len(kernels))
    moved_mb = [moved_bytes(kernel, profile[1][:2]) / 1e6 for kernel in kernels]
    print(
        f"{name}, up to {profile[-1][1]}×{profile[-1][0]}: reserves {reserved / 1e6:.1f} MB; moves "
        f"{sum(moved_mb[:first]):.1f} MB to the first convolution, then "
        f"{sum(moved_mb[first:]):.1f} MB"
    )
    return reserved


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_option_flags(parser, ("enhancer", "detector"))
    options, log = chosen_options(parser.parse_args()), Log()
    correcting = open_model("enhancer", options.enhancer).read(GPU_GRAPH)
    if measure("Correction", correcting, WIDE_PROFILE, log) > MAX_WIDE_BYTES:
        measure("Correction", correcting, NARROW_PROFILE, log)
    detector = open_model("detector", options.detector)
    measure("Detector", detector.read(GPU_GRAPH), ((*detector.card.input_wh[::-1], 3),) * 3, log)


if __name__ == "__main__":
    main()
