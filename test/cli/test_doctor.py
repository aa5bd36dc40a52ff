import pytest
from support.commands import ROOT

from uw_perception.cli import vehicle_checks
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
