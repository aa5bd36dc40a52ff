"""Whether the libraries import, and the pip command that mends one. This needs none of them."""

import importlib
import importlib.util
import os
import shlex
import subprocess
import sys
from collections.abc import Collection, Iterable
from contextlib import suppress
from importlib import metadata

from uw_perception.errors import UwError

# Each module, and what setup.py asks of pip for it. NumPy is first, as most others import it.
LIBRARIES = {
    "numpy": ["numpy>=1.21"],
    "cv2": ["opencv-python-headless>=4.5.4"],
    "numba": ["numba>=0.57,!=0.58.0", "coverage>=7.6.1"],
    "openvino": ["openvino>=2025.0"],
    "av": ["av>=17.1"],
    "PIL.Image": ["pillow>=9.0"],
    "rosbags.highlevel": ["rosbags>=0.11"],
    "jinja2": ["jinja2>=3.0"],
    "lz4.frame": ["lz4>=4.0"],
    "shapely": ["shapely>=2.0"],
    "tqdm": ["tqdm>=4.60"],
    "yaml": ["pyyaml>=5.4"],
    "zstandard": ["zstandard>=0.18"],
}


def numpy_versions() -> list[str]:
    """The one that is imported, then those that it hides. The last is the system's."""
    return [found.version for found in metadata.distributions(name="numpy")]


def pip_command(*arguments: str) -> str:
    """For this Python. NumPy is held, or pip takes one that ROS's binaries cannot use."""
    versions = numpy_versions()[-1:] if importlib.util.find_spec("rclpy") else numpy_versions()[:1]
    held = [f"numpy=={version}" for version in versions]
    return shlex.join([sys.executable, "-m", "pip", "install", *arguments, *held])


def import_library(module: str) -> str:
    if module == "openvino":
        from uw_perception.runtime.cpu.graph import import_openvino

        import_openvino()
    importlib.import_module(module)
    package = module.partition(".")[0]
    return str(getattr(sys.modules[package], "__version__", None) or metadata.version(package))


def try_importing(modules: Iterable[str]) -> None:
    for module in modules:
        with suppress(Exception, SystemExit):
            import_library(module)


def crashing_imports(modules: Collection[str]) -> set[str]:
    """A binary for another processor or NumPy ends the process, so another process tries them."""
    code = f"from {__name__} import try_importing; try_importing({list(modules)})"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    trial = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    if not trial.returncode:
        return set()
    return {module for module in modules if len(modules) == 1 or crashing_imports([module])}


def check_library(module: str, crashes: bool) -> str:
    cure = pip_command("--force-reinstall", *LIBRARIES[module])
    if crashes:
        raise UwError(f"Importing it crashes Python. Run: {cure}")
    try:
        return import_library(module)
    # A library that does not fit its neighbours fails in any way, even by exiting.
    except (Exception, SystemExit) as error:
        raise UwError(f"{describe_error(error).rstrip('.')}. Run: {cure}") from error


def describe_error(error: BaseException) -> str:
    text = " ".join(str(error).split())
    return text if isinstance(error, UwError) else f"{type(error).__name__}: {text}"
