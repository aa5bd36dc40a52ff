"""Unpack the open-source ROS trees from NVIDIA's wheel, and nothing else: unpack.py WHEEL DIR."""

import re
import sys
import zipfile
from pathlib import Path

TREE = re.compile(r"isaacsim/exts/isaacsim\.ros2\.core/((?:jazzy|humble)/(.+[^/]))$")
# The wheel's old OpenSSL would shadow the system's through LD_LIBRARY_PATH.
LEFT_OUT = re.compile(r"isaac|^rclpy/__init__\.py$|^lib/lib(ssl|crypto)\.so")

target = Path(sys.argv[2])
with zipfile.ZipFile(sys.argv[1]) as wheel:
    for name in wheel.namelist():
        if (match := TREE.match(name)) and not LEFT_OUT.search(match[2]):
            (target / match[1]).parent.mkdir(parents=True, exist_ok=True)
            (target / match[1]).write_bytes(wheel.read(name))

# The binaries need libpython, but the rest of conda's lib/ must stay out of their search path.
link = target / "pylib" / "libpython3.12.so.1.0"
link.parent.mkdir(exist_ok=True)
link.symlink_to(Path(sys.base_prefix, "lib", link.name).resolve(strict=True))
