import numpy as np
import pytest

from uw_perception.errors import PositionError
from uw_perception.locating.transform_tree import TransformTree

ROOT = 0.5**0.5


@pytest.fixture
def tree():
    """A vehicle that turns left by 90° in a second, with a camera 2 m ahead of its middle."""
    made = TransformTree()
    made.add("/odom", "base", 10**9, (0, 0, -ROOT, -ROOT), (3, 0, 0))
    made.add("odom", "/base", 0, (0, 0, 0, 1), (0, 0, 0))
    made.add("base", "camera", None, (0, 0, 0, 1), (2, 0, 0))
    made.add("odom", "dock", None, (0, 0, 1, 0), (5, 0, 0))
    made.add("camera", "odom", None, (0, 0, 0, 1), (0, 0, 0))
    return made


def test_a_pose_is_interpolated_the_short_way_round_and_followed_across_the_tree(tree):
    assert tree.at("odom", "camera", 10**9 // 3).origin_m == pytest.approx([1 + np.sqrt(3), 1, 0])
    assert tree.at("dock", "camera", 10**9).origin_m == pytest.approx([2, -2, 0])
    assert tree.at("camera", "base", 10**15).origin_m == pytest.approx([-2, 0, 0])


@pytest.mark.parametrize(
    ("parent", "stamp_ns", "cause"),
    [("odom", -(10**8), "begins 0.100 s"), ("odom", 2 * 10**9, "ends 1.0"), ("map", 0, "no tr")],
)
def test_nothing_is_extrapolated(tree, parent, stamp_ns, cause):
    with pytest.raises(PositionError, match=cause):
        tree.at(parent, "camera", stamp_ns)
