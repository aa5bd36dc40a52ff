"""Report what is installed, and what to do about what is not."""

import argparse
import importlib.util
import os
import platform
from collections.abc import Callable
from functools import partial
from importlib import metadata
from itertools import chain

from uw_perception.cli import libraries, vehicle_checks
from uw_perception.errors import UwError

GPU_LIBRARIES = ("cuda.bindings.driver", "tensorrt")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def _model(kind: str) -> str:
    from uw_perception.runtime.models import open_model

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
    from uw_perception.runtime.tensorrt.backend import import_tensorrt

    return str(import_tensorrt().__version__)


def _ros() -> str:
    if not importlib.util.find_spec("rclpy"):
        raise UwError("Not sourced. For the nodes, source /opt/ros/DISTRO/setup.bash.")
    distro = os.environ.get("ROS_DISTRO", "DISTRO")
    if not importlib.util.find_spec("vision_msgs"):
        raise UwError(f"vision_msgs is missing. Run: sudo apt install ros-{distro}-vision-msgs")
    return distro


def _numpy_for_ros() -> str:
    used, *hidden = libraries.numpy_versions()
    if hidden and used != hidden[-1]:
        cure = libraries.pip_command(*chain(*libraries.LIBRARIES.values()))
        raise UwError(f"NumPy {used} hides {hidden[-1]}, which ROS was built for. Run: {cure}")
    return used


def _training() -> str:
    try:
        return ", ".join(f"{name} {metadata.version(name)}" for name in ("torch", "timm", "onnx"))
    except metadata.PackageNotFoundError as error:
        raise UwError("`uw train` needs the extra '.[train]'; see docs/install.md.") from error


def _report(name: str, check: Callable[[], str], failure: str) -> bool:
    try:
        print(f"{'ok':<8}{name:<14}{check()}", flush=True)
    # Whatever is broken, the other checks must still be heard.
    except (Exception, SystemExit) as error:
        print(f"{failure:<8}{name:<14}{libraries.describe_error(error)}", flush=True)
        return False
    return True


def describe_machine() -> None:
    """What matters to someone who reads a timing."""
    _report("Python", platform.python_version, "")
    for module in ("numpy", "cv2", "numba", "openvino"):
        _report(module, partial(libraries.import_library, module), "FAULT")
    for name, check in {
        "GPU": _gpu,
        "TensorRT": _tensorrt,
        "Jetson": vehicle_checks.jetson,
    }.items():
        _report(name, check, "absent")


def run(arguments: argparse.Namespace) -> int:
    """Fails only if the CPU pipeline cannot run; the rest is optional."""
    _report("Python", platform.python_version, "")
    crashing = libraries.crashing_imports([*libraries.LIBRARIES, *GPU_LIBRARIES])
    passed = []
    for module in libraries.LIBRARIES:
        imports = partial(libraries.check_library, module, module in crashing)
        passed.append(_report(module.partition(".")[0], imports, "FAULT"))
    if all(passed):
        for kind in ("enhancer", "detector"):
            passed.append(_report(kind, partial(_model, kind), "FAULT"))
        passed.append(_report("CPU pipeline", _pipeline, "FAULT"))
        if broken := crashing.intersection(GPU_LIBRARIES):
            print(f"Importing {min(broken)} crashes Python; install it as docs/jetson.md says.")
        else:
            _report("GPU", _gpu, "absent")
            _report("TensorRT", _tensorrt, "absent")
            _report("engines", vehicle_checks.engines, "absent")
        _report("engine cache", vehicle_checks.engine_cache, "check")
    else:
        print("The models and the GPU are checked once the libraries above work.")
    if _report("ROS 2", _ros, "absent"):
        _report("ROS's NumPy", _numpy_for_ros, "check")
        _report("nodes", vehicle_checks.node_python, "check")
    optional = {"training": _training, "Jetson": vehicle_checks.jetson}
    optional |= {"systemd": vehicle_checks.service, "container": vehicle_checks.container}
    for name, check in optional.items():
        _report(name, check, "absent")
    _report("transport", vehicle_checks.transport, "check")
    return 0 if all(passed) else 1
