"""A Jetson's processor, emulated, gives the results of this one."""

import shutil

import cv2
import pytest
from support.bags import write_bag
from support.commands import ROOT, read_lines, uw
from support.comparing import assert_same_detections, mean_difference
from support.installs import call, rig_folder


@pytest.fixture(scope="module")
def arm_python(tmp_path_factory):
    arm, home = rig_folder("arm", "arm"), tmp_path_factory.mktemp("arm")
    qemu = [shutil.which("qemu-aarch64-static"), "-cpu", "cortex-a76", "-L", arm / "root"]
    settings = [f"PYTHONPATH={ROOT}:{arm}/packages", f"NUMBA_CACHE_DIR={home}"]
    settings += [f"PYTHONHOME={arm}/root/usr"]
    python = ["env", *settings, *qemu, arm / "root/usr/bin/python3"]
    assert call(*python, "-c", "import os; print(os.uname().machine)", cwd=home) == "aarch64\n"
    return lambda *arguments: call(*python, "-m", "uw_perception", *arguments, cwd=home)


def test_a_frame(arm_python, camera, tmp_path):
    cv2.imwrite(str(frame := tmp_path / "a.png"), camera.view(0).image_bgr)
    arm_python("run", frame, "--out", tmp_path / "arm")
    assert uw("run", frame, "--out", tmp_path / "here") == 0
    assert assert_same_detections(tmp_path / "arm", tmp_path / "here") >= 2
    there, here = (tmp_path / out / "enhanced/a.png" for out in ("arm", "here"))
    assert mean_difference(there, here) < 1 < mean_difference(there, frame)


def test_a_compressed_bag_to_a_video(arm_python, camera, tmp_path):
    frames_bgr = [camera.view(index / 10).image_bgr for index in range(3)]
    bag = write_bag(tmp_path / "dive", frames_bgr, compressed=True, packing="message")
    arm_python("run", bag, "--save", "video", "--out", tmp_path / "arm")
    assert uw("run", bag, "--save", "video", "--out", tmp_path / "here") == 0
    assert assert_same_detections(tmp_path / "arm", tmp_path / "here") >= 6
    assert uw("run", tmp_path / "arm/enhanced.mp4", "--out", tmp_path / "again") == 0
    assert len(read_lines(tmp_path / "again")) == 3
