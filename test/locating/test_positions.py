import math
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uw_perception.errors import PositionError
from uw_perception.locating.lens import Lens
from uw_perception.locating.pose import Pose
from uw_perception.locating.positions import by_depth, on_seabed

MATRIX = np.array([[500, 0, 319.5], [0, 500, 239.5], [0, 0, 1]])
LENS = Lens(MATRIX, np.zeros(4))
# Two metres above z = -30, looking straight down, with the image's top towards +y.
LOOKING_DOWN = Pose.from_quaternion((1, 0, 0, 0), (10, 20, -28))


def box(x, y, side=50):
    return np.array([[x - side / 2, y - side / 2, x + side / 2, y + side / 2]])


def info(**changes):
    roi = SimpleNamespace(width=0, height=0, x_offset=0, y_offset=0)
    fields = {"k": MATRIX.ravel(), "d": [], "distortion_model": "", "width": 640, "height": 480}
    return SimpleNamespace(**fields | {"roi": roi, "binning_x": 0, "binning_y": 0} | changes)


def test_a_position_and_size_worked_by_hand():
    boxes_xyxy = np.vstack([box(320, 240), box(570, 140)])
    placed = on_seabed(boxes_xyxy, LENS, LOOKING_DOWN, -30).moved(LOOKING_DOWN)
    assert placed.points_m == pytest.approx(np.array([[10, 20, -30], [11, 20.4, -30]]))
    assert placed.sizes_wh_m[0] == pytest.approx([0.2, 0.2], rel=0.002)
    # Sideways 2 m × hypot(0.01, 0.5°); downwards hypot(2% of 2 m, 5 cm).
    deviations_m = np.sqrt(np.diag(placed.covariances_m2[0]))
    assert deviations_m == pytest.approx([0.0265, 0.0265, 0.064], abs=2e-4)


def test_a_ray_that_misses_or_grazes_the_seabed_gets_no_position():
    ahead = Pose.from_quaternion((-0.5, 0.5, -0.5, 0.5), (0, 0, 2))
    placed = on_seabed(np.vstack([box(320, y) for y in (100, 250, 440)]), LENS, ahead, 0).moved(
        ahead
    )
    assert placed.indices.tolist() == [2]
    assert placed.points_m[0] == pytest.approx([5, 0, 0])
    assert not len(on_seabed(np.zeros((0, 4)), LENS, ahead, 0).points_m)


def test_depth_of_another_size_with_holes():
    depth_mm = np.full((240, 320), 3000, np.uint16)
    depth_mm[:, 280:287], depth_mm[:60] = 0, 0
    boxes_xyxy = np.vstack([box(100, 50), box(570, 240), box(615, 455)])
    placed = by_depth(boxes_xyxy, LENS, depth_mm, 0.001, (640, 480))
    assert placed.indices.tolist() == [1, 2]
    assert placed.points_m[0] == pytest.approx([1.5, 0, 3])
    assert not len(by_depth(np.zeros((0, 4)), LENS, depth_mm, 0.001, (640, 480)).indices)


@pytest.mark.parametrize(
    ("model", "d"),
    [
        ("plumb_bob", [-0.3, 0.1, 0.001, -0.002, 0]),
        ("rational_polynomial", [0.2, 0, 0, 0, 0, 0.5, 0, 0]),
        ("equidistant", [0.05, -0.01, 0, 0]),
    ],
)
@given(st.floats(-0.7, 0.7), st.floats(-0.5, 0.5))
def test_rays_undo_opencvs_projection(model, d, x, y):
    project = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    pixel = project(np.array([[[x, y, 1.0]]]), np.zeros(3), np.zeros(3), MATRIX, np.array(d))[0]
    ray = Lens.from_info(info(d=d, distortion_model=model), (640, 480)).rays(pixel + 0.5)[0]
    assert ray[:2] / ray[2] == pytest.approx([x, y], abs=1e-3)


def test_a_flat_port_bends_45_degrees_to_32():
    ray = Lens.from_info(info(), (640, 480), 1.333).rays(np.array([820.0, 240]))[0]
    assert math.degrees(math.acos(ray[2])) == pytest.approx(32.04, abs=0.01)


def test_binning_and_a_region_of_interest():
    roi = SimpleNamespace(width=400, height=200, x_offset=120, y_offset=140)
    lens = Lens.from_info(info(roi=roi, binning_x=2, binning_y=2), (200, 100))
    assert lens.rays(np.array([100.0, 50]))[0] == pytest.approx([0, 0, 1], abs=2e-3)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"k": np.zeros(9)}, "uncalibrated"),
        ({"k": np.eye(3).ravel()}, "K is the identity"),
        ({"k": np.diag([500, 500, 1]).ravel()}, "principal point"),
        ({"width": 1280}, "is for 1280×480"),
        ({"d": [0.1], "distortion_model": "omni"}, "'omni'"),
    ],
)
def test_an_unfit_calibration_is_named(changes, cause):
    with pytest.raises(PositionError, match=cause):
        Lens.from_info(info(**changes), (640, 480))
