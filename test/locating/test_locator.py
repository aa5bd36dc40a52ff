import math
from types import SimpleNamespace as Message

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from uw_perception.detect.detections import Detections
from uw_perception.errors import PositionError
from uw_perception.locating.lens import is_rectified
from uw_perception.locating.locator import Locator, LocatorOptions, Observation
from uw_perception.locating.pose import Pose
from uw_perception.locating.positions import bearings

K = np.array([[500, 0, 319.5], [0, 500, 239.5], [0, 0, 1]])
P = np.array([[400, 0, 299.5, -48], [0, 400, 239.5, 0], [0, 0, 1, 0]])
POSES = {
    "optical": Pose.from_quaternion((1, 0, 0, 0), (10, 20, -28)),
    "sonar": Pose.from_quaternion((0, 1, 0, 1), (10, 20, -28)),
}


def info(**changes):
    roi = Message(width=0, height=0, x_offset=0, y_offset=0)
    fields = {"k": K.ravel(), "d": [], "r": np.eye(3).ravel(), "p": P.ravel(), "roi": roi}
    sizes = {"width": 640, "height": 480, "binning_x": 0, "binning_y": 0}
    return Message(**fields | sizes | {"distortion_model": "plumb_bob"} | changes)


def locator(ranges_m=(), **options):
    made = Locator(LocatorOptions(**options), lambda _, child, __: POSES[child])
    for time_s, range_m in dict(ranges_m).items():
        reading = Message(header=Message(frame_id="sonar"), range=range_m, min_range=0, max_range=9)
        made.add_reading(reading, round(time_s * 1e9))
    return made


def seen(**boxes_xyxy):
    found = Detections(np.array([*boxes_xyxy.values()]), np.ones(len(boxes_xyxy)), [*boxes_xyxy])
    return Observation(10**10, "optical", (640, 480), found, info())


@pytest.mark.parametrize(
    ("topic", "rectified"),
    [
        ("/cam/image_rect_color/compressed", True),
        ("/camera/infra1/image_rect_raw", True),
        ("/zed/rgb/color/rect/image", True),
        ("/Left/Rectified", True),
        ("/cam/image_raw", False),
        ("/direct/corrected/unrectified", False),
    ],
)
def test_a_topics_name_says_whether_it_is_rectified(topic, rectified):
    assert is_rectified(topic) == rectified
    assert is_rectified(topic, "rectified")
    assert not is_rectified(topic, "raw")


def test_a_rectified_pixel_has_the_bearing_of_its_raw_twin():
    d, turn = np.array([-0.3, 0.1, 0, 0, 0]), cv2.Rodrigues(np.array([0.01, 0.05, 0.02]))[0]
    point = np.array([[0.5, -0.3, 1.0]])
    raw = cv2.projectPoints(point, np.zeros(3), np.zeros(3), K, d)[0]
    rectified = cv2.undistortPoints(raw, K, d, R=turn, P=P)
    for topic, pixel in {"image_raw": raw, "image_rect": rectified}.items():
        lens = locator(image_topic=topic).lens(info(d=d, r=turn.ravel()), (640, 480))
        ray = bearings(np.tile(pixel[0] + 0.5, 2), lens)
        assert ray == pytest.approx(point / np.linalg.norm(point), abs=1e-3)


def test_a_rectified_topic_needs_p_unless_there_is_no_distortion():
    made, empty = locator(image_topic="image_rect"), np.zeros(12)
    assert made.lens(info(p=empty), (640, 480)).matrix == pytest.approx(K)
    with pytest.raises(PositionError, match="its P is not filled in"):
        made.lens(info(p=empty, d=[0.1, 0, 0, 0, 0]), (640, 480))


def test_a_known_size_gives_a_range_unless_the_frame_cuts_the_object():
    made = locator(object_sizes={"Gate": 3.0, "buoy": 0.2})
    located = made.locate(seen(gate=[120, 140, 620, 340], buoy=[0, 9, 20, 40], fish=[9, 9, 30, 30]))
    assert located.detections.labels == ["gate"]
    assert located.positions.points_m[0] == pytest.approx([0.3, 0, 3])
    assert located.positions.sizes_wh_m[0] == pytest.approx([3, 1.2])


def test_an_object_of_known_size_is_not_put_on_the_seabed_and_outlasts_bottom_lock():
    options = {"object_sizes": {"buoy": 0.2}, "range_topic": "/range", "target_frame": "odom"}
    frame = seen(echinus=[300, 220, 340, 260], buoy=[270, 190, 370, 290])
    both = locator({10: 2.0}, **options).locate(frame)
    assert both.positions.points_m[:, 2] == pytest.approx([-30, -29])
    one = locator({10: math.inf}, **options).locate(frame)
    assert (one.detections.labels, one.fault.kind) == (["buoy"], "bottom_lock")


def test_a_position_does_not_depend_on_whether_the_next_range_has_come():
    frame = seen(echinus=[300, 220, 340, 260])
    for ranges_m in ({9.7: 2.0}, {9.7: 2.0, 10.1: 2.5}, {8: 2.5, 10.1: 2.0}):
        located = locator(ranges_m, range_topic="/range").locate(frame)
        assert located.positions.points_m[0] == pytest.approx([0, 0, 2])


@pytest.mark.parametrize(
    ("ranges_m", "kind", "cause"),
    [
        ({}, "range", "Nothing has come"),
        ({5: 2}, "range", "stale"),
        ({10: 0}, "bottom_lock", "0 m"),
    ],
)
def test_each_fault_has_its_kind(ranges_m, kind, cause):
    with pytest.raises(PositionError, match=cause) as caught:
        locator(ranges_m, range_topic="/range").locate(seen(a=[1, 1, 9, 9]))
    assert caught.value.kind == kind


@given(st.lists(st.integers(-5, 5), min_size=4, max_size=4).filter(any))
def test_a_rotation_gives_its_quaternion_back(xyzw):
    found = Pose.from_quaternion(xyzw, (0, 0, 0)).quaternion_xyzw
    assert abs(np.dot(found, xyzw)) == pytest.approx(np.linalg.norm(xyzw))


@pytest.mark.parametrize(
    ("model", "d"), [("plumb_bob", [-0.2, 0.05, 0, 0]), ("equidistant", [0] * 4)]
)
@given(st.floats(0, 640), st.floats(0, 480))
def test_pixels_undo_rays_through_a_flat_port(model, d, x, y):
    lens = locator(port_index=1.34).lens(info(d=d, distortion_model=model), (640, 480))
    assert lens.pixels(3 * lens.rays(np.array([x, y])))[0] == pytest.approx([x, y], abs=0.05)
