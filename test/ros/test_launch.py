import pytest
from rclpy.serialization import deserialize_message
from rosbags.rosbag2 import Reader
from sensor_msgs.msg import Image
from support.bags import START_NS, write_bag
from support.commands import read_lines, uw, wait_until
from support.ros import launched
from vision_msgs.msg import Detection2DArray

from uw_perception.frames.frame import header_stamp_ns
from uw_perception.frames.sources import open_source


@pytest.fixture
def bag(tmp_path, camera):
    return write_bag(tmp_path / "dive", [camera.view(i / 10).image_bgr for i in range(15)])


def test_split_nodes_replay_a_bag_in_a_namespace_with_its_headers(tmp_path, peer, bag):
    found = peer.read(Detection2DArray, "/port/detections")
    enhanced = peer.read(Image, "/port/image_enhanced")
    with launched(
        tmp_path,
        source=bag,
        split="true",
        enhancer="two-step",
        namespace="port",
        image_topic="/cam",
    ):
        peer.until(lambda: enhanced and len(found) > 15, "the bag to loop")
        nodes = set(peer.node.get_node_names_and_namespaces())
    assert {("enhancer", "/port"), ("detector", "/port")} <= nodes
    assert all(m.detections and m.header.frame_id == "down_camera" for m in found)
    assert {(header_stamp_ns(m.header) - START_NS) % 10**8 for m in found} == {0}


def test_a_source_played_once_leaves_a_video_and_ends_the_launch(tmp_path, bag):
    with launched(tmp_path, source=bag, loop="false", record=tmp_path / "a.mp4") as launch:
        assert "Traceback" not in launch.wait()
    frames = list(open_source(str(tmp_path / "a.mp4")).frames())
    assert len(frames) >= 5
    assert frames[0].decode_bgr().shape == (360, 640, 3)


@pytest.mark.parametrize(
    ("parameter", "cause"),
    [
        ("detector: 12.x", "'12.x' is neither a model folder"),
        ("\tmin_score: 0.5", "parameters cannot be read"),
        ("min_score: 30.0", "min_score"),
        ("classes: [shark]", "no class shark"),
        ("reliability: sure", "must be one of auto"),
    ],
)
def test_a_bad_setting_ends_the_launch_with_its_cause(tmp_path, parameter, cause):
    (tmp_path / "p.yaml").write_text(f"/**:\n  ros__parameters:\n    {parameter}\n")
    with launched(tmp_path, params_file=tmp_path / "p.yaml") as launch:
        log = launch.wait()
    assert cause in log
    assert "Traceback" not in log


@pytest.mark.parametrize("moment", ["Using the CPU|Building|Using TensorRT", "Reading /camera"])
def test_ctrl_c_leaves_no_traceback(tmp_path, moment):
    with launched(tmp_path, source="sim", record=tmp_path / "a.mp4") as launch:
        wait_until(lambda: any(text in launch.log for text in moment.split("|")), moment)
        log = launch.interrupt()
    assert "Traceback" not in log
    assert "has died" not in log


def test_ros_reads_the_messages_of_a_saved_bag(tmp_path, bag):
    assert uw("run", bag, "--out", tmp_path / "out") == 0
    kinds = {"/uw/detections": Detection2DArray, "/uw/image_enhanced": Image}
    with Reader(tmp_path / "out" / "bag") as reader:
        last = {
            c.topic: deserialize_message(bytes(d), kinds[c.topic]) for c, _, d in reader.messages()
        }
    assert last["/uw/image_enhanced"].width == 640
    labels = [d.results[0].hypothesis.class_id for d in last["/uw/detections"].detections]
    assert labels == [d["label"] for d in read_lines(tmp_path / "out")[-1]["detections"]]
