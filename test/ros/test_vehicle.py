"""What a vehicle steers and counts by. One launch, with a camera for each subject."""

import array
import itertools
import json
import math

import cv2
import numpy as np
import pytest
from rclpy.qos import QoSProfile
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import String
from std_srvs.srv import Trigger
from support.commands import read_lines, uw
from support.ros import figures, header, launched
from support.video import KEY_INTERVAL, annex_b_packets, ffmpeg, is_intact, number_in
from vision_msgs.msg import Detection2DArray, Detection3DArray

from uw_perception.frames.encodings import Decoder
from uw_perception.ros.messages import to_image

NODE, SIZE_M = "/uw/pipeline", 0.1
PARAMETERS = """/**:
  ros__parameters:
    cameras: [front=/front/image_rect_color, down=/down/image_raw, video=/video/image_raw]
    backend: cpu
    threads: 1
    strength: 0.7
    min_score: 0.25
    class_min_scores: [starfish=0.5]
    classes: [echinus, starfish, scallop]
    suppression_iou: 0.4
    down: {{mask: {mask}}}
"""
# The lens distorts, and the rectified picture has focal lengths of its own.
RAW = {"k": [440.0, 0, 320, 0, 440, 180, 0, 0, 1], "d": [-0.33, 0.1, 0.0, 0.0, 0.0]}
P = np.array([[350.0, 0, 310, 0], [0, 385, 190, 0], [0, 0, 1, 0]])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vehicle")
    cv2.imwrite(str(folder / "mask.png"), np.uint8([[0] * 20 + [255] * 80]))
    (folder / "p.yaml").write_text(PARAMETERS.format(mask=folder / "mask.png"))
    return folder


@pytest.fixture(scope="module", autouse=True)
def launch(folder):
    with launched(folder, params_file=folder / "p.yaml", object_sizes=f"Echinus={SIZE_M}") as one:
        yield one


def calibration(**changes):
    fields = {"width": 640, "height": 360, "distortion_model": "plumb_bob", "p": P.ravel()}
    return CameraInfo(**fields | {"k": np.array(RAW["k"]), "d": RAW["d"]} | changes)


def film(peer, topic, image_bgr, info=None, second=1):
    """A still scene at ten frames a second, by its stamps."""
    camera, tenths = peer.camera(topic=topic), itertools.count(10 * second)
    infos = peer.camera(CameraInfo, f"{topic.rpartition('/')[0]}/camera_info")

    def step():
        seconds, tenth = divmod(next(tenths), 10)
        if info:
            infos.publish(info)
        camera.publish(to_image(header(seconds, nanosecond=tenth * 10**8), image_bgr))

    return peer.node.create_timer(0.1, step)


def test_the_node_and_uw_run_agree_from_one_file(peer, camera, folder, pipeline):
    image_bgr = camera.view(3).image_bgr
    cv2.imwrite(str(folder / "a.png"), image_bgr)
    options = ("--params-file", folder / "p.yaml", "--camera", "down")
    assert uw("run", folder / "a.png", "--out", folder / "out", *options) == 0
    offline = read_lines(folder / "out")[0]["detections"]
    found, publisher = (
        peer.read(Detection2DArray, "/uw/down/detections"),
        peer.camera(topic="/down/image_raw"),
    )
    answer = peer.ask(publisher, to_image(header(5000), image_bgr), found)[0].detections
    assert 0 < len(offline) < len(pipeline.process(image_bgr).detections)
    assert [d.results[0].hypothesis.class_id for d in answer] == [d["label"] for d in offline]
    scores = [d.results[0].hypothesis.score for d in answer]
    assert scores == pytest.approx([d["score"] for d in offline], abs=1e-3)
    lefts = [d.bbox.center.position.x - d.bbox.size_x / 2 for d in answer]
    assert lefts == pytest.approx([d["box_xyxy"][0] for d in offline], abs=0.1)


def test_a_rectified_camera_gives_bearings_and_ranges_by_size(peer, camera):
    found = peer.read(Detection2DArray, "/uw/front/detections")
    placed = peer.read(Detection3DArray, "/uw/front/detections_3d")
    film(peer, "/front/image_rect_color", camera.view(0).image_bgr, calibration())

    def both():
        return [(a, b) for b in placed[-5:] for a in found[-20:] if a.header == b.header]

    flat, solid = peer.until(both, "positions")[0]
    ranged = []
    for detection in flat.detections:
        box, pose = detection.bbox, detection.results[0].pose
        x, y = (np.array([box.center.position.x, box.center.position.y]) - 0.5 - P[:2, 2]) / (
            350,
            385,
        )
        turn, point = pose.pose.orientation, pose.pose.position
        # As docs/positions.md tells users to.
        right, up = 2 * math.atan2(turn.y, turn.w), 2 * math.atan2(turn.x, turn.w)
        assert (right, up) == pytest.approx(
            (math.atan(x), math.atan(-y / math.hypot(x, 1))), abs=1e-4
        )
        assert (pose.covariance[0] < 1) == (point.z > 0)
        if point.z:
            assert detection.results[0].hypothesis.class_id == "echinus"
            z_m = SIZE_M / max(box.size_x / 350, box.size_y / 385)
            assert (point.x, point.y, point.z) == pytest.approx((x * z_m, y * z_m, z_m), abs=1e-3)
            ranged.append(point.z)
    assert 0 < len(ranged) < len(flat.detections)
    assert [d.bbox.center.position.z for d in solid.detections] == pytest.approx(ranged)


def test_each_cause_of_a_calibration_fault_reaches_the_log(peer, camera, launch):
    peer.read(Detection3DArray, "/uw/front/detections_3d")
    info = calibration(p=np.eye(3, 4).ravel())
    film(peer, "/front/image_rect_color", camera.view(0).image_bgr, info)
    peer.until(lambda: "is the identity" in launch.log, "the first cause")
    info.p, info.width = P.ravel(), 800
    peer.until(lambda: "is for 800×360" in launch.log, "the second cause")


def test_counts_sightings_and_reset(peer, camera):
    def status(condition):
        return peer.until_status("", camera="down", condition=condition)

    def total(status):
        return sum(int(n) for key, n in figures(status).items() if key.startswith("count_"))

    film(peer, "/down/image_raw", camera.view(0).image_bgr, calibration(), second=9000)
    # Each look at /diagnostics is itself a reader, so nothing is counted only in between.
    peer.until(lambda: peer.pause(1.0) or "partial" in status(bool).message, "the caveat")
    assert total(status(total)) > 2

    sightings = peer.read(String, "/uw/down/sightings")
    found = peer.read(Detection2DArray, "/uw/down/detections")
    peer.until(lambda: peer.node.count_publishers("/uw/down/sightings") and len(found) > 8, "ids")
    old_ids = {d.id for message in found for d in message.detections} - {""}
    reply = peer.call(Trigger, "/uw/reset")
    assert sum(json.loads(reply.message)["down"].values()) >= len(old_ids) > 0

    def new():
        return [s for s in (json.loads(m.data) for m in sightings) if str(s["id"]) not in old_ids]

    after = status(lambda status: total(status) == len(new()) > 2)
    assert "partial" not in after.message
    assert len({s["id"] for s in new()}) == len(new())
    assert any("xyz_m" in s for s in new()) and any("bearing_deg" in s for s in new())
    assert all(s["size_m"] == SIZE_M for s in new() if "xyz_m" in s)
    assert max(len(m.data) for m in sightings) < 140


@pytest.mark.parametrize("codec", ["h264", "hevc"])
def test_video_starts_in_mid_stream_and_recovers_after_a_loss(peer, tmp_path, codec):
    assert peer.set(NODE, "strength", 0.0).successful
    pictures = peer.read(Image, "/uw/video/image_enhanced")
    publisher = peer.node.create_publisher(
        CompressedImage, "/video/image_raw/compressed", QoSProfile(depth=100)
    )
    peer.until(publisher.get_subscription_count, "the node to subscribe")
    packets, lost = annex_b_packets(tmp_path, codec), 23
    expected = [*range(KEY_INTERVAL, lost), *range(3 * KEY_INTERVAL, len(packets))]
    # These are sent in a burst: their packets must be decoded, but their pictures may be dropped.
    hurried = range(31, 39)
    for number in [*range(4, lost), *range(lost + 1, len(packets))]:
        data = array.array("B", packets[number])
        message = CompressedImage(header=header(number), format=codec, data=data)
        publisher.publish(message)
        if number in expected and number not in hurried:
            peer.until(lambda m=message: pictures and pictures[-1].header == m.header, number)
    assert peer.set(NODE, "strength", 0.7).successful
    assert {m.header.stamp.sec for m in pictures} - {*hurried} == {*expected} - {*hurried}
    for message in pictures:
        image_bgr = Decoder().decode_message(message)
        assert number_in(image_bgr) == message.header.stamp.sec
        assert is_intact(image_bgr)


def test_the_h264_preview_plays_from_its_first_packet(peer, camera):
    assert peer.set(NODE, "preview_side_px", 320).successful
    stills = peer.read(CompressedImage, "/uw/front/image_annotated/compressed")
    packets = peer.read(CompressedImage, "/uw/front/image_annotated/h264")
    film(peer, "/front/image_rect_color", camera.view(0).image_bgr)
    peer.until(lambda: len(packets) > 12 and stills[-1].header == packets[-1].header, "the preview")
    assert {m.format for m in packets} == {"h264"}
    stream = b"".join(bytes(m.data) for m in packets)
    raw = ffmpeg("-f", "h264", "-i", "-", "-f", "rawvideo", "-pix_fmt", "bgr24", "-", stdin=stream)
    frames_bgr = np.frombuffer(raw, np.uint8).reshape(-1, 180, 320, 3)
    assert len(frames_bgr) > len(packets) - KEY_INTERVAL
    assert cv2.absdiff(frames_bgr[-1], Decoder().decode_message(stills[-1])).mean() < 8
