"""The other ROS tests use a plain colcon build."""

import re
import subprocess
import sys
from xml.etree import ElementTree

from support.commands import ROOT
from support.datasets import write_yolo

LAUNCH = "ros2 launch uw_perception pipeline.launch.py source:=dive loop:=false record:=a.mp4"


def test_a_symlink_install_launches(tmp_path):
    build = [sys.executable, "-m", "colcon", "build", "--symlink-install", "--paths", ROOT]
    subprocess.run(build, cwd=tmp_path, check=True)
    write_yolo(tmp_path / "dive", 15)
    find_node = (
        "python -c 'import ament_index_python as a; print(a.get_package_prefix(\"uw_perception\"))'"
    )
    log = subprocess.check_output(
        ["bash", "-c", f"source install/local_setup.bash && {find_node} && exec {LAUNCH}"],
        cwd=tmp_path, stdin=subprocess.DEVNULL, text=True, timeout=90,
    )  # fmt: skip
    assert log.startswith(str(tmp_path))
    assert "Ready, on the" in log
    assert (tmp_path / "a.mp4").stat().st_size > 10_000


def test_the_manifest_names_each_ros_package_that_is_imported():
    sources = [*ROOT.glob("uw_perception/ros/*.py"), *ROOT.glob("launch/*.py")]
    pattern = re.compile(r"^\s*(?:from|import) (\w+)\b(?!,)", re.MULTILINE)
    imported = {name for path in sources for name in pattern.findall(path.read_text())}
    keys = {
        "cv2": "python3-opencv",
        "numpy": "python3-numpy",
        "tf2_ros": "tf2_ros_py",
        "yaml": "python3-yaml",
    }
    needed = {keys.get(name, name) for name in imported - sys.stdlib_module_names}
    declared = {key.text for key in ElementTree.parse(ROOT / "package.xml").iter("exec_depend")}
    assert needed - declared == {"uw_perception"}
