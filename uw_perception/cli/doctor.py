"""Report what is installed, and what to do about what is not."""

import argparse
import importlib
import importlib.util
import os
import platform
from collections.abc import Callable
from functools import partial
from importlib import metadata

from uw_perception.cli import vehicle_checks
from uw_perception.errors import UwError
from uw_perception.runtime.models import open_model

# Module, and the package that pip knows it by.
LIBRARIES = {
    "numpy": "numpy", "cv2": "opencv-python-headless", "numba": "numba", "PIL": "pillow",
    "rosbags": "rosbags", "tqdm": "tqdm", "yaml": "pyyaml", "openvino": "openvino",
    "lz4": "lz4", "zstandard": "zstandard",
}  # fmt: skip


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def _library(module: str) -> str:
    try:
        if module == "openvino":
            from uw_perception.runtime.openvino_graph import import_openvino

            import_openvino()
        version = getattr(importlib.import_module(module), "__version__", None)
    except ImportError as error:
        raise UwError(f"{error}. Run: pip install {LIBRARIES[module]}") from error
    return str(version or metadata.version(LIBRARIES[module]))


def _model(kind: str) -> str:
    model = open_model(kind, "default")
    for graph in model.card.graphs:
        model.read(graph)
    return str(model.folder)


def _pipeline() -> str:
    from uw_perception.common.hardware import describe_cpu
    from uw_perception.pipeline import Pipeline
    from uw_perception.water.camera import SimulatedCamera

    with Pipeline(backend="cpu") as pipeline:
        found = pipeline.process(SimulatedCamera().view(0).image_bgr).detections
    if not found:
        raise UwError("It found nothing in a simulated frame; reinstall openvino and this package.")
    return f"found {len(found)} objects in a simulated frame, on {describe_cpu()}"


def _gpu() -> str:
    from uw_perception.common.hardware import has_nvidia_gpu
    from uw_perception.runtime.tensorrt.cuda import Gpu

    try:
        gpu = Gpu()
    except UwError:
        if has_nvidia_gpu():
            raise
        raise UwError("This machine has no NVIDIA GPU, so the CPU back end runs.") from None
    gpu.close()
    return gpu.description


def _tensorrt() -> str:
    from uw_perception.runtime.tensorrt.loading import import_tensorrt

    return str(import_tensorrt().__version__)


def _ros() -> str:
    if not importlib.util.find_spec("rclpy"):
        raise UwError("Not sourced. For the nodes, source /opt/ros/DISTRO/setup.bash.")
    distro = os.environ.get("ROS_DISTRO", "DISTRO")
    if not importlib.util.find_spec("vision_msgs"):
        raise UwError(f"vision_msgs is missing. Run: apt install ros-{distro}-vision-msgs")
    return distro


def _training() -> str:
    try:
        return ", ".join(f"{name} {metadata.version(name)}" for name in ("torch", "timm", "onnx"))
    except metadata.PackageNotFoundError as error:
        raise UwError("For `uw train`, run in the checkout: pip install '.[train]'") from error


def _report(name: str, check: Callable[[], str], failure: str) -> bool:
    try:
        print(f"{'ok':<8}{name:<14}{check()}")
    except (UwError, ImportError) as error:
        print(f"{failure:<8}{name:<14}{error}")
        return False
    return True


def describe_machine() -> None:
    """What matters to someone who reads a timing."""
    _report("Python", platform.python_version, "")
    for module in ("numpy", "cv2", "numba", "openvino"):
        _report(module, partial(_library, module), "FAULT")
    for name, check in {
        "GPU": _gpu,
        "TensorRT": _tensorrt,
        "Jetson": vehicle_checks.jetson,
    }.items():
        _report(name, check, "absent")


def run(arguments: argparse.Namespace) -> int:
    """Fails only if the CPU pipeline cannot run; the rest is optional."""
    needed: dict[str, Callable[[], str]] = {"Python": platform.python_version}
    needed |= {module: partial(_library, module) for module in LIBRARIES}
    needed |= {kind: partial(_model, kind) for kind in ("enhancer", "detector")}
    needed["CPU pipeline"] = _pipeline
    passed = [_report(name, check, "FAULT") for name, check in needed.items()]
    optional = {"GPU": _gpu, "TensorRT": _tensorrt, "ROS 2": _ros, "training": _training}
    optional |= {"Jetson": vehicle_checks.jetson, "engines": vehicle_checks.engines}
    optional |= {"systemd": vehicle_checks.service, "container": vehicle_checks.container}
    for name, check in optional.items():
        _report(name, check, "absent")
    _report("engine cache", vehicle_checks.engine_cache, "check")
    _report("transport", vehicle_checks.transport, "check")
    return 0 if all(passed) else 1
