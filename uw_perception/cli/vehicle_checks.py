"""`uw doctor`'s checks of a vehicle's set-up. Each says what it found, or raises the cure."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

from uw_perception.common.ros_discovery import discovery_is_localhost_only
from uw_perception.errors import UwError

PACKAGE = "uw_perception"
UNIT = "uw-perception.service"
MIN_SEGMENT_BYTES = 16 << 20
MIN_FREE_BYTES = 200 << 20


def _ask(*command: str) -> str:
    """What a program prints, or nothing if it is not installed."""
    if not shutil.which(command[0]):
        return ""
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=10).stdout.strip()
    except subprocess.TimeoutExpired:
        return ""


def jetson() -> str:
    release = Path("/etc/nv_tegra_release")
    if not release.exists():
        raise UwError("This is not a Jetson.")
    l4t = ",".join(release.read_text().lstrip("# ").split(",")[:2])
    return f"L4T {l4t}; {' '.join(_ask('nvpmodel', '-q').split()) or 'power mode unknown'}"


def engine_cache() -> str:
    from uw_perception.runtime.tensorrt.cache import cache_folder

    folder = cache_folder()
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    cure = "or engines are built again at every start; set XDG_CACHE_HOME to another folder."
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise UwError(f"{folder} must be writable ({error.strerror}), {cure}") from error
    if shutil.disk_usage(existing).free < MIN_FREE_BYTES:
        raise UwError(f"{folder} needs {MIN_FREE_BYTES >> 20} MB free, {cure}")
    return str(folder)


def engines() -> str:
    from uw_perception.runtime.detectors.opening import open_detector
    from uw_perception.runtime.enhancers import open_enhancer
    from uw_perception.runtime.tensorrt.backend import TensorRtBackend

    try:
        backend = TensorRtBackend(may_build=False)
    except UwError:
        raise UwError("They need TensorRT and a GPU.") from None
    with closing(backend):
        for model in filter(None, (open_enhancer("default"), open_detector("default"))):
            model.load(backend)
    return "built for the default models"


def transport() -> str:
    if discovery_is_localhost_only():
        raise UwError("ROS is confined to this machine, so the topside will see no topics.")
    if "cyclone" in os.environ.get("RMW_IMPLEMENTATION", ""):
        return "Cyclone DDS, which needs no profile"
    names = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
    cure = f"For the camera driver, set {names[1]} to this package's config/fastdds.xml."
    if not (path := next(filter(None, map(os.environ.get, names)), None)):
        raise UwError(f"No Fast DDS profile is set here. {cure}")
    try:
        profile = ElementTree.parse(path)
        sizes = [int(size.text or 0) for size in profile.findall(".//{*}segment_size")]
    except (OSError, ValueError, ElementTree.ParseError) as error:
        raise UwError(f"{path} cannot be read ({error}). {cure}") from error
    if max(sizes, default=0) < MIN_SEGMENT_BYTES:
        raise UwError(f"The shared memory of {path} is too small for large frames. {cure}")
    if {a.text for a in profile.findall(".//{*}interfaceWhiteList/{*}address")} == {"127.0.0.1"}:
        raise UwError(f"{path} allows only loopback, so the topside will see no topics. {cure}")
    return path


def node_python() -> str:
    """colcon writes the Python that it ran with into each node's first line."""
    cure = f"In the workspace, run: {sys.executable} -m colcon build --packages-select {PACKAGE}"
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    nodes = (Path(prefix, "lib", PACKAGE, "pipeline_node") for prefix in prefixes)
    if not (node := next(filter(Path.is_file, nodes), None)):
        raise UwError(f"Not built, or install/setup.bash is not sourced. {cure}")
    if f"{Path(sys.executable).parent}/" not in node.read_text():
        raise UwError(f"{node} starts with another Python than this one. {cure}")
    return str(node.parent)


def service() -> str:
    if _ask("systemctl", "is-enabled", UNIT) != "enabled":
        raise UwError(f"To start at boot, install and enable deploy/{UNIT}.")
    return f"enabled, {_ask('systemctl', 'is-active', UNIT)}"


def container() -> str:
    if not shutil.which("nvidia-container-runtime"):
        raise UwError("For a GPU in deploy/Containerfile, the host needs nvidia-container-toolkit.")
    return "the NVIDIA runtime is installed"
