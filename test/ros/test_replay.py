"""`source:=` with more than frames, and with a network camera."""

import json
import socket
import subprocess

import numpy as np
from rcl_interfaces.srv import GetParameters
from rosbags import rosbag1, rosbag2
from sensor_msgs.msg import CameraInfo, Image, Range
from std_msgs.msg import String
from support.bags import INTERVAL_NS, START_NS, camera_message
from support.ros import launched
from support.video import is_intact, write_clip
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

from uw_perception.frames.bags.bag import Bag
from uw_perception.frames.bags.message_types import type_store
from uw_perception.frames.encodings import Decoder
from uw_perception.frames.frame import header_stamp_ns
from uw_perception.ros.messages import from_bag
from uw_perception.water.camera import ALTITUDE_M, LAP_S, SimulatedCamera, simulated_poses


def write_dive(path, camera, ros1):
    """A rectified camera with one CameraInfo, two static transforms, a moving one, and a range."""
    store = type_store(ros1)

    def make(name, *fields):
        return store.types[name.replace("/", "/msg/")](*fields)

    def header(stamp_ns, frame_id):
        stamp = make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9))
        return make("std_msgs/Header", *[0] * ros1, stamp, frame_id)

    def tf(stamp_ns, parent, child, xyzw=(0, 0, 0, 1), origin_m=(0, 0, 0)):
        turn, shift = (
            make("geometry_msgs/Quaternion", *xyzw),
            make("geometry_msgs/Vector3", *origin_m),
        )
        pose = make("geometry_msgs/Transform", shift, turn)
        stamped = make("geometry_msgs/TransformStamped", header(stamp_ns, parent), child, pose)
        return make("tf2_msgs/TFMessage", [stamped])

    raw_k, p = (camera.lens * [[1.3], [1.3], [1]]).ravel(), (camera.lens @ np.eye(3, 4)).ravel()
    info = make(
        "sensor_msgs/CameraInfo", header(START_NS, "down_camera"), 360, 640, "plumb_bob",
        np.array([-0.3, 0.1, 0, 0, 0]), raw_k, np.eye(3).ravel(), p, 0, 0,
        make("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
    )  # fmt: skip
    poses = simulated_poses(0)
    records = [
        ("/down/camera_info", START_NS, info),
        ("/tf_static", START_NS, tf(0, "base", "down_camera", poses["camera"][0])),
        ("/tf_static", START_NS, tf(0, "base", "sonar", poses["altimeter"][0])),
    ]
    for index in range(15):
        stamp_ns, origin_m = (
            START_NS + index * INTERVAL_NS,
            simulated_poses(index / 10)["camera"][1],
        )
        sounding = make("sensor_msgs/Range", header(stamp_ns, "sonar"), 0, 0.1, 0.1, 50, ALTITUDE_M)
        image = camera_message(store, camera.view(index / 10).image_bgr, stamp_ns, compressed=True)
        records += [
            ("/ping", stamp_ns, sounding),
            ("/down/image_rect/compressed", stamp_ns + 1000, image),
            ("/tf", stamp_ns + 2000, tf(stamp_ns, "odom", "base", origin_m=origin_m)),
        ]
    serialize = store.serialize_ros1 if ros1 else store.serialize_cdr
    with rosbag1.Writer(path) if ros1 else rosbag2.Writer(path, version=8) as writer:
        kinds = {topic: message.__msgtype__ for topic, _, message in records}
        links = {t: writer.add_connection(t, kind, typestore=store) for t, kind in kinds.items()}
        for topic, recorded_ns, message in records:
            writer.write(links[topic], recorded_ns, serialize(message, kinds[topic]))
    return path


def gaps_m(points_m, views):
    """From each point in odom, which is ahead, left and up, to the nearest animal."""
    animals_m = -np.vstack([view.centres_m for view in views])[:, [1, 0, 2]]
    return np.linalg.norm(np.array(points_m)[:, None] - animals_m, axis=2).min(1)


def test_a_ros_1_bag_gives_the_same_messages(tmp_path, camera):
    def replayed(path):
        bag, kinds = Bag(path), {"/tf": TFMessage, "/ping": Range, "/down/camera_info": CameraInfo}
        return [from_bag(each.message, kinds[each.topic]) for each in bag.read(kinds)]

    messages = replayed(write_dive(tmp_path / "dive.bag", camera, ros1=True))
    assert messages == replayed(write_dive(tmp_path / "dive", camera, ros1=False))
    assert (len(messages), messages[0].d[0]) == (31, -0.3)


def test_a_bag_brings_its_calibration_tf_and_range(tmp_path, peer, camera):
    bag = write_dive(tmp_path / "dive", camera, ros1=False)
    placed = peer.read(Detection3DArray, "/uw/detections_3d")

    def after_a_loop():
        stamps_ns = [header_stamp_ns(message.header) for message in placed]
        return stamps_ns != sorted(stamps_ns)

    with launched(tmp_path, source=bag, range_topic="/ping", target_frame="odom"):
        peer.until(after_a_loop, "positions from two loops")
    for message in placed:
        view = camera.view((header_stamp_ns(message.header) - START_NS) / 1e9)
        points = [d.bbox.center.position for d in message.detections]
        assert np.median(gaps_m([(p.x, p.y, p.z) for p in points], [view])) < 0.03


def test_the_simulator_gives_sightings_where_its_animals_lie(tmp_path, peer):
    sightings = peer.read(String, "/uw/sightings")

    def placed():
        return [s["xyz_m"] for s in (json.loads(m.data) for m in sightings) if "xyz_m" in s]

    with launched(tmp_path, source="sim", target_frame="odom"):
        peer.until(lambda: len(placed()) > 5, "sightings with positions")
    small = SimulatedCamera((160, 90))
    views = [small.view(time_s) for time_s in np.arange(0, LAP_S, 1)]
    assert np.median(gaps_m(placed(), views)) < 0.03


def test_a_live_source_is_waited_for(tmp_path, peer):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    clip = write_clip(tmp_path / "a.mp4", 50)
    sender = [
        "ffmpeg", "-v", "error", "-re", "-stream_loop", "-1", "-i", clip, "-c:v", "libx264",
        "-tune", "zerolatency", "-g", "10", "-rtpflags", "skip_rtcp", "-f", "rtp",
        f"rtp://{address}",
    ]  # fmt: skip
    pictures = peer.read(Image, "/uw/image_enhanced")
    with launched(tmp_path, source=f"udp://{address}", enhancer="none", detector="none") as launch:
        peer.until(lambda: "waiting for the sender" in launch.log, "the node to listen")
        with subprocess.Popen(sender, stdin=subprocess.DEVNULL) as process:
            try:
                peer.until(lambda: len(pictures) > 10, "frames")
            finally:
                process.kill()
        log = launch.interrupt()
    assert all(is_intact(Decoder().decode_message(message)) for message in pictures)
    assert "has died" not in log


def test_a_password_reaches_no_log_and_no_parameter(tmp_path, peer, monkeypatch):
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "logs"))
    # Bound, so that it is ours, but not listening.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"rtsp://pilot:s3cret@127.0.0.1:{closed.getsockname()[1]}/video"
        with launched(tmp_path, source=url, enhancer="none", detector="none") as launch:
            peer.until(lambda: "Connection refused" in launch.log, "the first attempt")
            reply = peer.call(GetParameters, "/uw/replay/get_parameters", names=["source"])
    assert reply.values[0].string_value == url.replace("s3cret", "***")
    logs = [path.read_text() for path in tmp_path.rglob("*.log")]
    assert len(logs) > 2
    assert not any("s3cret" in text for text in logs)
