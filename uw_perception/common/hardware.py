"""What this machine is, for cards, timings and the choice of back end."""

import platform
import re
from pathlib import Path

import cv2

# A desktop driver makes the first; Jetson's integrated GPU makes one of the others.
NVIDIA_DEVICE_NODES = ("/dev/nvidiactl", "/dev/nvhost-gpu", "/dev/nvgpu")


def describe_cpu() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return f"{name[1] if name else platform.machine()}, {cv2.getNumberOfCPUs()} cores"


def has_nvidia_gpu() -> bool:
    """Whether there is a GPU at all, even if the libraries that use it are missing."""
    return any(Path(node).exists() for node in NVIDIA_DEVICE_NODES)
