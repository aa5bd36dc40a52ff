import re
import sys
from itertools import chain

import pytest
from support.commands import ROOT, start_uw

from uw_perception.cli import libraries, vehicle_checks
from uw_perception.errors import UwError


@pytest.fixture(autouse=True)
def no_ros_settings(monkeypatch):
    for name in (
        "ROS_LOCALHOST_ONLY",
        "ROS_AUTOMATIC_DISCOVERY_RANGE",
        "RMW_IMPLEMENTATION",
        "FASTDDS_DEFAULT_PROFILES_FILE",
    ):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize(
    ("profile", "cause"),
    [
        ("config/fastdds_localhost.xml", "only loopback"),
        ("package.xml", "too small"),
        ("absent", "cannot be read"),
    ],
)
def test_transport_profiles(monkeypatch, profile, cause):
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", str(ROOT / "config/fastdds.xml"))
    assert vehicle_checks.transport().endswith("fastdds.xml")
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", str(ROOT / profile))
    with pytest.raises(UwError, match=cause):
        vehicle_checks.transport()


def test_a_cache_that_cannot_be_written(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", __file__)
    with pytest.raises(UwError, match="must be writable"):
        vehicle_checks.engine_cache()


@pytest.mark.parametrize(
    ("module", "code", "cause", "cure"),
    [
        ("numpy", "raise AttributeError('no types')", "AttributeError: no types", "numpy>="),
        ("zstandard", "import os; os.abort()", "crashes Python", "zstandard>="),
    ],
)
def test_a_library_that_fails_in_any_way_is_named(tmp_path, monkeypatch, module, code, cause, cure):
    (tmp_path / f"{module}.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    doctor = start_uw("doctor")
    report = doctor.communicate()[0]
    assert doctor.returncode == 1
    assert re.search(rf"^FAULT +{module} .*{cause}.* -m pip install .*{cure}", report, re.MULTILINE)
    assert "transport" in report.splitlines()[-1]


def test_each_requirement_is_checked():
    listed = re.search(r"install_requires=\[(.*?)\]", (ROOT / "setup.py").read_text(), re.DOTALL)
    assert set(re.findall('"(.+)"', listed[1])) == set(chain(*libraries.LIBRARIES.values()))


def test_nodes_that_another_python_built(tmp_path, monkeypatch):
    monkeypatch.setenv("AMENT_PREFIX_PATH", f"/absent:{tmp_path}")
    node = tmp_path / "lib/uw_perception/pipeline_node"
    node.parent.mkdir(parents=True)
    node.write_text(f"#!{sys.executable}\n")
    assert vehicle_checks.node_python() == str(node.parent)
    node.write_text("#!/other/bin/python3\n")
    with pytest.raises(UwError, match=r"another Python.*--packages-select"):
        vehicle_checks.node_python()
