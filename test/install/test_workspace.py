"""The install page's steps, as written, over the Python packages of each Ubuntu release."""

import os
import re
import shutil
import subprocess

import pytest
from support.bags import write_bag
from support.commands import ROOT, read_lines, uw
from support.comparing import assert_same_detections, mean_difference
from support.installs import copy_checkout, rig_folder

NEEDS_APT = re.compile(r"^(source /opt/ros|cd ~/ws|sudo apt|rosdep).*", re.MULTILINE)
ROS2 = "python3 -c 'from ros2cli.cli import main; exit(main())'"
SYSTEMS = {"humble": ("22.0.2", "1.21.5"), "jazzy": ("24.0", "1.26.4")}


class Workspace:
    def __init__(self, distro, home):
        self.distro, self.folder = distro, home / "ws"
        system = rig_folder(f"{distro}_system", "install") / "usr"
        self._environment = os.environ | {
            "ROS_HOME": str(home),
            "PATH": f"{system}/bin:{os.defpath}",
        }
        self._environment.pop("PYTHONPATH", None)
        if distro == "jazzy":
            # The rig's binaries are for Python 3.12, so only Jazzy can be sourced.
            ros = rig_folder("ros", "install")
            self._environment |= {
                "ROS_DISTRO": distro,
                "AMENT_PREFIX_PATH": str(ros / distro),
                "PYTHONPATH": f"{ros}/{distro}/rclpy",
                "LD_LIBRARY_PATH": f"{ros}/{distro}/lib:{ros}/pylib",
            }

    def run(self, script, status=0):
        done = subprocess.run(
            ["bash", "-ec", script], cwd=self.folder, env=self._environment, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip
        assert done.returncode == status, done.stdout
        return done.stdout


@pytest.fixture(scope="module", params=SYSTEMS)
def workspace(request, tmp_path_factory):
    workspace = Workspace(request.param, tmp_path_factory.mktemp("home"))
    copy_checkout(workspace.folder / "src/uw_perception")
    steps = re.search(r"```bash\n(.*?)```", (ROOT / "docs/install.md").read_text(), re.DOTALL)[1]
    workspace.log = workspace.run(NEEDS_APT.sub("", steps))
    yield workspace
    shutil.rmtree(workspace.folder)


def test_the_steps_end_well_and_leave_the_systems_pip_and_numpy(workspace):
    pip, numpy = SYSTEMS[workspace.distro]
    assert workspace.run("venv/bin/pip --version").startswith(f"pip {pip} ")
    assert re.search(rf"^ok +numpy +{numpy}$", workspace.log, re.MULTILINE)
    assert "ok      CPU pipeline" in workspace.log
    assert workspace.distro == "humble" or "ok      nodes" in workspace.log


def test_a_bag_becomes_a_video_that_is_read_again_and_a_survey(workspace, camera, tmp_path):
    bag = write_bag(tmp_path / "dive", [camera.view(i / 10).image_bgr for i in range(5)])
    workspace.run(f"venv/bin/uw run {bag} --save video --annotate --out {tmp_path}/a")
    workspace.run(f"venv/bin/uw run {tmp_path}/a/enhanced.mp4 --save bag --out {tmp_path}/b")
    for out in ("a", "b"):
        assert [bool(line["detections"]) for line in read_lines(tmp_path / out)] == [True] * 5
    workspace.run(f"venv/bin/uw survey {bag} --out {tmp_path}/survey")
    assert len((tmp_path / "survey/objects.csv").read_text().splitlines()) > 1


def test_real_frames_are_enhanced_and_detected_as_on_current_libraries(workspace, data, tmp_path):
    (frames := tmp_path / "frames").mkdir()
    for path in sorted((data / "duo/images/val").iterdir())[::80]:
        shutil.copy(path, frames)
    workspace.run(f"venv/bin/uw run {frames} --out {tmp_path}/there")
    assert uw("run", frames, "--out", tmp_path / "here") == 0
    assert assert_same_detections(tmp_path / "there", tmp_path / "here") >= 5
    for path in frames.iterdir():
        there, here = (tmp_path / f"{out}/enhanced/{path.stem}.png" for out in ("there", "here"))
        assert mean_difference(there, here) < 1 < mean_difference(there, path)


def test_the_nodes_start_without_activating_the_environment(workspace, camera):
    if workspace.distro == "humble":
        pytest.skip("the rig has no Humble for Python 3.10")
    write_bag(workspace.folder / "dive", [camera.view(i / 10).image_bgr for i in range(15)])
    launch = (
        f"{ROS2} launch uw_perception pipeline.launch.py source:=dive loop:=false record:=a.mp4"
    )
    log = workspace.run(f"source install/setup.bash; {ROOT}/scripts/isolated timeout 180 {launch}")
    assert "Ready, on the" in log
    assert (workspace.folder / "a.mp4").stat().st_size > 10_000


def test_the_doctors_cure_works(workspace):
    """On the faults that an install without our requirements has."""
    fault = {"humble": "install --no-deps numba==0.58.0", "jazzy": "uninstall -y coverage"}
    workspace.run(f"venv/bin/pip {fault[workspace.distro]}")
    report = workspace.run("venv/bin/uw doctor", status=1)
    (cure,) = re.findall(r"^FAULT +numba .* Run: (.+)", report, re.MULTILINE)
    workspace.run(cure)
    assert SYSTEMS[workspace.distro][1] in workspace.run("venv/bin/uw doctor")
