import os

import pytest
import rclpy
from support.ros import Peer


@pytest.fixture(scope="session", autouse=True)
def ros():
    if not os.environ.get("UW_ISOLATED"):
        pytest.skip("run by `scripts/test ros`, which keeps the traffic away from real vehicles")
    rclpy.init()
    yield
    rclpy.shutdown()


@pytest.fixture
def peer():
    made = Peer()
    yield made
    made.node.destroy_node()
