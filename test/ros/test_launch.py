from contextlib import suppress
from pathlib import Path

import pytest
from rcl_interfaces.srv import GetParameters
from rclpy.serialization import deserialize_message
from rosbags.rosbag2 import Reader
from sensor_msgs.msg import CompressedImage, Image
from support.bags import START_NS, write_bag
from support.commands import read_lines, uw, wait_until
from support.ros import launched
from vision_msgs.msg import Detection2DArray

from uw_perception.frames.encodings import Decoder
from uw_perception.frames.frame import header_stamp_ns
from uw_perception.frames.sources import open_source

PARENT = """
from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, LogInfo
from launch.launch_description_sources import AnyLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import PushRosNamespace, SetParameter

def generate_launch_description():
    ours = get_package_share_directory("uw_perception") + "/launch/pipeline.launch.py"
    given = {"min_score": "0.6", "vehicle": "rov"}.items()
    return LaunchDescription([
        PushRosNamespace("rov"),
        SetParameter("robot_name", "rov"),
        IncludeLaunchDescription(AnyLaunchDescriptionSource(ours), launch_arguments=given),
        DeclareLaunchArgument("strength", default_value="the parent's"),
        LogInfo(msg=["strength is ", LaunchConfiguration("strength")]),
    ])
"""


def is_running(pid):
    """An orphan that has ended stays listed until something reaps it."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    return False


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
        ("detector: 12", "'12' is neither"),
        ("\tmin_score: 0.5", "cannot be read"),
        ("classes: [shark]", "no class shark"),
        ("object_sizes: shark=3", "no class shark"),
    ],
)
def test_a_bad_setting_ends_the_launch_with_its_cause(tmp_path, parameter, cause):
    (tmp_path / "p.yaml").write_text(f"/**:\n  ros__parameters:\n    {parameter}\n")
    with launched(tmp_path, params_file=tmp_path / "p.yaml") as launch:
        log = launch.wait()
    assert cause in log
    assert "Traceback" not in log
    assert launch.process.returncode == 1


def test_a_misspelt_argument_ends_the_launch_before_any_node_starts(tmp_path):
    with launched(tmp_path, min_scor=0.9) as launch:
        assert "'min_scor'; the nearest is 'min_score'" in launch.wait()
    assert (launch.process.returncode, launch.pids()) == (1, [])


def test_a_parent_keeps_its_own_arguments_and_sigterm_ends_the_nodes(
    tmp_path, peer, bag, monkeypatch
):
    (tmp_path / "share/ament_index/resource_index/packages").mkdir(parents=True)
    (tmp_path / "share/ament_index/resource_index/packages/vehicle").touch()
    (tmp_path / "share/vehicle").mkdir()
    (tmp_path / "share/vehicle/pipeline.launch.py").write_text(PARENT)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path), prepend=":")
    (tmp_path / "p.yaml").write_text("/rov/uw/pipeline: {ros__parameters: {tiles: 2}}")
    video = tmp_path / "a.mp4"
    arguments = {"params_file": tmp_path / "p.yaml", "min_scores": "x", "source": bag}
    arguments |= {"enhancer": "none", "detector": "none"}
    with launched(tmp_path, ("vehicle", "pipeline.launch.py"), record=video, **arguments) as launch:
        wait_until(lambda: video.exists() and video.stat().st_size, "the recording")
        names, service = ["min_score", "tiles"], "/rov/uw/pipeline/get_parameters"
        score, tiles = peer.call(GetParameters, service, names=names).values
        assert (score.double_value, tiles.integer_value) == (0.6, 2)
        assert "strength is the parent's" in launch.log
        launch.process.terminate()
        launch.process.wait(30)
        assert len(launch.pids()) == 3
        wait_until(lambda: not any(map(is_running, launch.pids())), "the nodes to end")
    assert list(open_source(str(video)).frames())


@pytest.mark.parametrize("moment", ["Using the CPU|Building|Using TensorRT", "Reading /camera"])
def test_ctrl_c_leaves_no_traceback(tmp_path, moment):
    with launched(tmp_path, source="sim", record=tmp_path / "a.mp4") as launch:
        wait_until(lambda: any(text in launch.log for text in moment.split("|")), moment)
        log = launch.interrupt()
    assert "Traceback" not in log
    assert "has died" not in log


def test_ros_reads_the_messages_of_a_saved_bag(tmp_path, bag):
    assert uw("run", bag, "--out", tmp_path / "out") == 0
    kinds = {"/uw/detections": Detection2DArray, "/uw/image_enhanced/compressed": CompressedImage}
    with Reader(tmp_path / "out" / "bag") as reader:
        last = {
            c.topic: deserialize_message(bytes(d), kinds[c.topic]) for c, _, d in reader.messages()
        }
    assert Decoder().decode_message(last["/uw/image_enhanced/compressed"]).shape == (360, 640, 3)
    labels = [d.results[0].hypothesis.class_id for d in last["/uw/detections"].detections]
    assert labels == [d["label"] for d in read_lines(tmp_path / "out")[-1]["detections"]]
