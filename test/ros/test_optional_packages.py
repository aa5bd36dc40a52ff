"""foxglove_msgs and ffmpeg_image_transport_msgs, as a bag reader's classes of the same fields.

The rig has neither package, so no such message goes through ROS here.
"""

import queue
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from rclpy.qos import QoSProfile
from support.ros import header
from support.video import annex_b_packets, number_in, numbered_bgr

from uw_perception.detect.detections import Detections
from uw_perception.frames.bags.message_types import type_store
from uw_perception.locating.locator import Observation
from uw_perception.parameters import PARAMETERS
from uw_perception.ros import topic_reader
from uw_perception.ros.frame_input import FrameInput
from uw_perception.ros.publishers import PREVIEW_FOXGLOVE, CameraPublishers
from uw_perception.ros.topic_reader import FFMPEG_PACKET, FOXGLOVE_VIDEO, TopicReader, image_choices

TYPES = type_store().types


def last_frame(messages):
    frames = queue.SimpleQueue()
    frame_input = FrameInput(0, frames.put)
    for message in messages:
        frame_input.put(message)
    try:
        return [frames.get(timeout=60) for _ in messages][-1]
    finally:
        frame_input.close()


@pytest.mark.parametrize(
    ("topic", "type_name"),
    [("/cam", FOXGLOVE_VIDEO), ("/cam/foxglove", FOXGLOVE_VIDEO), ("/cam/ffmpeg", FFMPEG_PACKET)],
)
def test_a_topic_is_read_only_if_its_package_is_installed(monkeypatch, topic, type_name):
    publisher = SimpleNamespace(topic_type=type_name, qos_profile=QoSProfile(depth=1))
    node = Mock(resolve_topic_name=str)
    node.get_publishers_info_by_topic = lambda name: [publisher] * (name == topic)
    reader = TopicReader(node, image_choices(node, "/cam"), print)
    monkeypatch.setattr(topic_reader, "message_class", {}.get)
    reader.poll(needed=True)
    assert (reader.offer, reader.unreadable.type_name) == (None, type_name)
    monkeypatch.setattr(topic_reader, "message_class", TYPES.get)
    reader.poll(needed=True)
    kind, subscribed, _, qos = node.create_subscription.call_args.args
    assert (kind, subscribed, qos.depth > 30) == (TYPES[type_name], topic, True)


def test_ffmpeg_packets_become_frames(tmp_path):
    frame = last_frame(
        [
            TYPES[FFMPEG_PACKET](header(n), 160, 96, "hevc_nvenc", n, 0, False, packet)
            for n, packet in enumerate(annex_b_packets(tmp_path, "hevc", 5))
        ]
    )
    assert (frame.stamp_ns, number_in(frame.decode_bgr())) == (4 * 10**9 + 7, 4)


def test_the_foxglove_preview_has_its_frames_stamps_and_pictures():
    publisher = Mock(msg_type=TYPES[FOXGLOVE_VIDEO], get_subscription_count=lambda: 1)
    node = Mock(resolve_topic_name=str, create_publisher=Mock(return_value=publisher))
    values = {name: option.default for name, option in PARAMETERS.items()}
    publishers = CameraPublishers(node, "", {PREVIEW_FOXGLOVE: publisher.msg_type}, values)
    for number in range(5):
        seen = Observation(number, "down", (160, 96), Detections(), None)
        publishers.publish_pictures({PREVIEW_FOXGLOVE}, seen, numbered_bgr(number), [])
    messages = [call.args[0] for call in publisher.publish.call_args_list]
    assert {message.format for message in messages} == {"h264"}
    frame = last_frame(messages)
    assert (frame.stamp_ns, frame.frame_id, number_in(frame.decode_bgr())) == (4, "down", 4)
