"""The node and `uw survey`, on the same messages."""

import copy

import numpy as np
import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo, CompressedImage, Range
from support.commands import uw
from support.dives import (
    IMAGE_TOPIC,
    TOPICS,
    Flight,
    dive_messages,
    read_survey,
    simulated_ground,
    write_flight,
)
from support.ros import header, launched
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

from uw_perception.frames.bags.message_types import type_store

KINDS = {
    "/tf": TFMessage,
    "/tf_static": TFMessage,
    "/altitude": Range,
    "/cam/camera_info": CameraInfo,
    IMAGE_TOPIC: CompressedImage,
}
PARAMETERS = """/**:
  ros__parameters:
    {range_topic: /altitude, target_frame: odom, port_index: 1.1, min_score: 0.4, threads: 1}
"""


def for_rclpy(topic, one):
    if topic == "/altitude":
        stamp = header(one.header.stamp.sec, "sonar", one.header.stamp.nanosec)
        return Range(header=stamp, range=float(one.range), min_range=0.1, max_range=50.0)
    data = bytes(type_store().serialize_cdr(one, one.__msgtype__))
    return deserialize_message(data, KINDS[topic])


def test_each_sightings_position_is_the_nodes(tmp_path, peer):
    flight = Flight(simulated_ground(3), 2, altitude_m=1.2, speed_m_per_s=0.4, wobble=1.0)
    (tmp_path / "p.yaml").write_text(PARAMETERS)
    bag = write_flight(tmp_path / "dive", flight)
    flags = ("--params-file", tmp_path / "p.yaml", "--detect-rate-hz", 1)
    assert uw("survey", bag, *flags, "--out", tmp_path / "out") == 0
    sightings = read_survey(tmp_path / "out", "sightings.csv")[1]
    entries = sorted(
        dive_messages(flight, TOPICS), key=lambda entry: entry[0] + 0.1 * (entry[1] == IMAGE_TOPIC)
    )
    messages = [(topic, for_rclpy(topic, one)) for _, topic, one in entries if topic != "/fix"]

    with launched(tmp_path, params_file=tmp_path / "p.yaml", image_topic="/cam/image_raw"):
        latched = QoSProfile(depth=50, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        publishers = {t: peer.node.create_publisher(kind, t, latched) for t, kind in KINDS.items()}
        placed = peer.read(Detection3DArray, "/uw/detections_3d")

        def send_early_twins():
            """Long enough before the dive to leave no trace in the smoothing."""
            early = header(messages[0][1].transforms[0].header.stamp.sec - 5).stamp
            for topic, message in copy.deepcopy(dict(messages)).items():
                for part in getattr(message, "transforms", [message]):
                    part.header.stamp = early
                publishers[topic].publish(message)

        timer = peer.node.create_timer(0.2, send_early_twins)
        peer.until(lambda: placed, "the first positions")
        timer.cancel()
        points_m = []
        for topic, message in messages:
            publishers[topic].publish(message)
            if topic == IMAGE_TOPIC:
                stamp = message.header.stamp
                peer.until(lambda s=stamp: placed[-1].header.stamp == s, "positions")
                centres = (one.bbox.center.position for one in placed[-1].detections)
                points_m.append([(centre.x, centre.y, centre.z) for centre in centres])
    surveyed_m = np.array([[float(row[f"{axis}_m"]) for axis in "xyz"] for row in sightings])
    assert len(surveyed_m) > 8
    assert surveyed_m == pytest.approx(np.concatenate(points_m[::2]), abs=1e-4)
