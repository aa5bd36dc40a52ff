"""One default launch serves all of these, as it would a dive with a changing camera."""

import numpy as np
import pytest
from rcl_interfaces.srv import DescribeParameters, GetParameters
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from support.boxes import share_found
from support.ros import header, launched
from vision_msgs.msg import Detection2DArray, LabelInfo

from uw_perception.frames.encodings import Decoder
from uw_perception.parameters import PERCEPTION
from uw_perception.ros.messages import to_compressed_image, to_image
from uw_perception.water.camera import SimulatedCamera

NODE = "/uw/pipeline"


@pytest.fixture(scope="module", autouse=True)
def launch(tmp_path_factory):
    with launched(tmp_path_factory.mktemp("node"), backend="cpu") as running:
        yield running
        log = running.interrupt()
    assert "Traceback" not in log
    assert "has died" not in log


def set_parameter(peer, name, value):
    return peer.set(NODE, name, value).successful


def test_every_topic_answers_a_1080p_frame_with_its_header(peer, pipeline):
    view = SimulatedCamera((1920, 1080)).view(0)
    readers = [peer.read(Detection2DArray, "/uw/detections")]
    for name in ("enhanced", "annotated"):
        readers.append(peer.read(Image, f"/uw/image_{name}"))
        readers.append(peer.read(CompressedImage, f"/uw/image_{name}/compressed"))
    found, *images = peer.ask(peer.camera(), to_image(header(100), view.image_bgr), *readers)

    enhanced, enhanced_jpeg, annotated, annotated_jpeg = map(Decoder().decode_message, images)
    assert np.array_equal(enhanced, pipeline.process(view.image_bgr).enhanced_bgr)
    assert 0 < (annotated != enhanced).mean() < 0.2
    assert np.abs(enhanced_jpeg.astype(int) - enhanced).mean() < 4
    assert annotated_jpeg.shape == (540, 960, 3)
    assert np.abs(annotated_jpeg.astype(int) - annotated[::2, ::2]).mean() < 12
    boxes = [d.bbox for d in found.detections]
    centres = np.array([(b.center.position.x, b.center.position.y) for b in boxes])
    halves = np.array([(b.size_x, b.size_y) for b in boxes]) / 2
    labels = [d.results[0].hypothesis.class_id for d in found.detections]
    boxes_xyxy = np.hstack([centres - halves, centres + halves])
    assert share_found(boxes_xyxy, labels, view.boxes_xyxy, view.labels) >= 0.7


def test_the_camera_may_restart_with_another_qos_or_type(peer, camera):
    found = peer.read(Detection2DArray, "/uw/detections")
    large_bgr = np.repeat(np.repeat(camera.view(0).image_bgr, 3, 0), 3, 1)
    for message, options in [
        (to_image(header(3), large_bgr), {}),
        (to_image(header(2), large_bgr), {"reliability": "BEST_EFFORT"}),
        (to_compressed_image(header(1), large_bgr, 90), {"topic": "/camera/image_raw/compressed"}),
    ]:
        publisher = peer.camera(type(message), **options)
        assert peer.ask(publisher, message, found)[0].detections
        peer.node.destroy_publisher(publisher)


def test_tracks_start_afresh_after_a_jump_a_gap_or_a_new_size(peer, camera):
    found, publisher, seen = peer.read(Detection2DArray, "/uw/detections"), peer.camera(), set()
    scene_bgr = camera.view(0).image_bgr
    for second, image_bgr in [
        (50, scene_bgr),
        (20, scene_bgr),
        (90, scene_bgr),
        (91, scene_bgr[:333, :601]),
    ]:
        answers = []
        # A frame that has to be repeated resets the tracks, so this may take more than four.
        while not (answers and any(d.id for d in answers[-1].detections)):
            message = to_image(header(second, nanosecond=len(answers) * 2 * 10**7), image_bgr)
            answers += peer.ask(publisher, message, found)
        assert not any(d.id for d in answers[0].detections)
        ids = {d.id for d in answers[-1].detections} - {""}
        assert not ids & seen
        seen |= ids


def test_an_empty_scene_with_an_empty_header_gets_an_empty_array(peer):
    found = peer.read(Detection2DArray, "/uw/detections")
    black = to_image(Header(), np.zeros((16, 16, 3), np.uint8))
    assert not peer.ask(peer.camera(), black, found)[0].detections


def test_bad_frames_get_one_message_and_the_node_lives(peer, camera, launch):
    found, publisher = peer.read(Detection2DArray, "/uw/detections"), peer.camera()
    good, bad = (to_image(header(second), camera.view(0).image_bgr) for second in (5, 6))
    peer.ask(publisher, good, found)
    bad.data = bad.data[:1000]
    peer.until(lambda: publisher.publish(bad) or "1000 data bytes" in launch.log, "the message")
    for _ in range(20):
        publisher.publish(bad)
    good.header = header(7)
    assert peer.ask(publisher, good, found)[0].detections
    assert launch.log.count("Skipped a frame") == 1
    assert all(message.header != bad.header for message in found)


def test_a_burst_ends_with_its_newest_frame_and_builds_no_queue(peer, camera):
    found, publisher = peer.read(Detection2DArray, "/uw/detections"), peer.camera()
    message = to_image(header(8), camera.view(0).image_bgr[::4, ::4])
    peer.ask(publisher, message, found)
    for second in range(1000, 1200):
        message.header = header(second)
        publisher.publish(message)
    peer.until(lambda: found[-1].header == message.header, "the newest frame")
    assert len(found) < 150


def test_the_camera_is_read_only_while_an_output_is(peer):
    publisher = peer.camera()
    reader = peer.node.create_subscription(Image, "/uw/image_enhanced", lambda _: None, 1)
    peer.until(publisher.get_subscription_count, "the node to subscribe")
    peer.node.destroy_subscription(reader)
    peer.until(lambda: not publisher.get_subscription_count(), "the node to let go")


def test_parameters_are_described_checked_and_live(peer, camera):
    names = list(PERCEPTION)
    described = peer.call(DescribeParameters, f"{NODE}/describe_parameters", names=names)
    assert [bool(d.description) for d in described.descriptors] == [True] * len(names)
    assert not set_parameter(peer, "min_score", 1.5)
    assert not set_parameter(peer, "backend", "tensorrt")
    value = peer.call(GetParameters, f"{NODE}/get_parameters", names=["min_score"]).values[0]
    assert value.string_value == "auto"

    found = peer.read(Detection2DArray, "/uw/detections")
    assert set_parameter(peer, "min_score", 1.0)
    answer = peer.ask(peer.camera(), to_image(header(9), camera.view(0).image_bgr), found)
    labels = peer.read(
        LabelInfo,
        "/uw/label_info",
        QoSProfile(depth=5, durability=DurabilityPolicy.TRANSIENT_LOCAL),
    )
    assert peer.until(lambda: labels, "the classes")[-1].threshold == 1.0
    assert set_parameter(peer, "class_min_scores", "echinus=0.25")
    peer.until(lambda: labels[-1].threshold == 0.25, "the lowest threshold")
    assert set_parameter(peer, "class_min_scores", "")
    assert set_parameter(peer, "min_score", "auto")
    assert not answer[0].detections
