import shutil
import signal

import cv2
import numpy as np
import PIL.Image
import pytest
from support.bags import INTERVAL_NS, START_NS, read_bag, write_bag
from support.commands import read_lines, start_uw, uw, wait_until

from uw_perception.datasets.reading import read_dataset
from uw_perception.frames.images import read_image_bgr
from uw_perception.frames.sources import open_source

PLAIN = ("--enhancer", "none", "--detector", "none")


@pytest.fixture
def frames(camera):
    return [camera.view(index / 10).image_bgr for index in range(4)]


@pytest.fixture
def folder(tmp_path, frames):
    (tmp_path / "plongée").mkdir()
    for index, image_bgr in enumerate(frames):
        cv2.imwrite(str(tmp_path / "plongée" / f"f{index + 8}.PNG"), image_bgr)
    return tmp_path / "plongée"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_folder_gives_what_the_api_gives(folder, out, frames, pipeline):
    assert uw("run", folder, "--out", out, "--annotate", "--backend", "cpu") == 0
    lines = read_lines(out)
    assert [line["frame"] for line in lines] == ["f8", "f9", "f10", "f11"]
    expected = pipeline.process(frames[2])
    assert np.array_equal(read_image_bgr(out / "enhanced/f10.png"), expected.enhanced_bgr)
    assert not np.array_equal(read_image_bgr(out / "annotated/f10.png"), expected.enhanced_bgr)
    boxes_xyxy = [found["box_xyxy"] for found in lines[2]["detections"]]
    assert np.allclose(boxes_xyxy, expected.detections.boxes_xyxy, atol=0.01)


def test_a_bad_file_is_skipped_and_twins_keep_their_own_outputs(folder, out, frames, capsys):
    (folder / "broken.jpg").write_bytes(b"not a picture")
    (folder / "._f8.PNG").write_bytes(b"macOS metadata")
    cv2.imwrite(str(folder / "f8.jpg"), frames[3])
    assert uw("run", folder, "--out", out, *PLAIN) == 0
    assert "frames 5, skipped 1" in capsys.readouterr().out
    assert "broken.jpg" in read_lines(out)[0]["error"]
    assert len(list((out / "enhanced").iterdir())) == 5


def test_exif_rotation_grey_alpha_and_16_bits(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.new("RGB", (8, 4)).save(tmp_path / "turned.jpg", exif=exif.tobytes())
    assert read_image_bgr(tmp_path / "turned.jpg").shape == (8, 4, 3)
    for pixel in (np.uint8([90]), np.uint8([90, 90, 90, 255]), np.uint16([90 * 257] * 3)):
        cv2.imwrite(str(tmp_path / "a.png"), np.tile(pixel, (4, 4, 1)))
        assert np.array_equal(read_image_bgr(tmp_path / "a.png"), np.full((4, 4, 3), 90))


def test_a_video_keeps_its_frames_and_rate(tmp_path, out, frames):
    writer = cv2.VideoWriter(
        str(tmp_path / "a.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 25, (640, 360)
    )
    for image_bgr in frames:
        writer.write(image_bgr)
    writer.release()
    assert uw("run", tmp_path / "a.avi", "--out", out, *PLAIN) == 0
    assert [line["stamp_ns"] for line in read_lines(out)] == [i * 40_000_000 for i in range(4)]
    video = open_source(str(out / "enhanced.mp4"))
    assert (video.count, video.rate_hz) == (4, 25)
    assert cv2.absdiff(list(video.frames())[3].decode_bgr(), frames[3]).mean() < 4


@pytest.mark.parametrize(
    ("kind", "compressed", "save"),
    [("mcap", False, None), ("sqlite3", True, "raw-bag"), ("ros1", False, "bag")],
)
def test_a_bag_gives_a_bag_with_the_nodes_topics_and_the_same_headers(
    tmp_path, out, frames, kind, compressed, save
):
    bag = write_bag(tmp_path / "dive.bag", frames, kind, compressed=compressed)
    assert uw("run", bag, "--out", out, *(["--save", save] if save else [])) == 0
    topics = read_bag(out / "bag")
    image_topic = "/uw/image_enhanced" + "/compressed" * (save != "raw-bag")
    assert set(topics) == {image_topic, "/uw/detections"}
    for messages in topics.values():
        stamps_ns = [m.header.stamp.sec * 10**9 + m.header.stamp.nanosec for m in messages]
        assert stamps_ns == [START_NS + i * INTERVAL_NS for i in range(4)]
        assert {m.header.frame_id for m in messages} == {"down_camera"}
    first, written = read_lines(out)[0]["detections"][0], topics["/uw/detections"][0].detections[0]
    assert written.results[0].hypothesis.class_id == first["label"]
    assert written.bbox.size_x == pytest.approx(np.ptp(first["box_xyxy"][::2]), abs=0.02)


@pytest.mark.parametrize(("layout", "name"), [("yolo", ""), ("coco", "annotations.json")])
def test_detections_are_saved_as_a_dataset_that_training_reads(folder, out, frames, layout, name):
    assert uw("run", folder, "--out", out, "--save-labels", layout) == 0
    images = read_dataset(out / "dataset" / name, "train").images
    for (path, item), line, raw_bgr in zip(images, read_lines(out), frames, strict=True):
        assert cv2.absdiff(read_image_bgr(path), raw_bgr).mean() < 2
        assert [box.label for box in item.boxes] == [d["label"] for d in line["detections"]]
        expected_xyxy = [d["box_xyxy"] for d in line["detections"]]
        assert np.allclose(item.boxes_xyxy((640, 360)), expected_xyxy, atol=0.02)
    assert uw("run", folder, "--out", out, "--overwrite", *PLAIN) == 0
    assert (out / "dataset").exists()


def test_save_none_writes_the_same_detections_and_a_part_keeps_its_names(tmp_path, out):
    part = ("sim", "--start", "0:00.2", "--end", 0.6)
    assert uw("run", *part, "--out", out, "--save", "none") == 0
    assert {path.name for path in out.glob("[!.]*")} == {"detections.jsonl", "counts.json"}
    assert [line["frame"] for line in read_lines(out)] == [f"00000{n}" for n in range(3, 9)]
    assert uw("run", *part, "--out", tmp_path / "video") == 0
    assert read_lines(out) == read_lines(tmp_path / "video")


def test_nothing_is_overwritten_unasked(folder, out, capsys):
    assert uw("run", folder, "--out", out, *PLAIN) == 0
    (out / "notes.txt").write_text("mine")
    assert uw("run", folder / "f8.PNG", "--out", out, *PLAIN) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert uw("run", out / "enhanced", "--out", out, "--overwrite", *PLAIN) == 1
    assert "would replace the input" in capsys.readouterr().err
    assert len(list((out / "enhanced").iterdir())) == 4
    assert uw("run", folder / "f8.PNG", "--out", out, "--overwrite", *PLAIN) == 0
    assert {p.name for p in out.rglob("[!.]*.*")} == {"f8.png", "detections.jsonl", "notes.txt"}


def test_bad_input_gets_one_line(folder, tmp_path, out, capsys):
    (tmp_path / "empty").mkdir()
    shutil.copy(__file__, tmp_path / "a.mp4")
    for arguments, cause in [
        ([tmp_path / "absent"], "does not exist"),
        ([tmp_path / "empty"], "no images"),
        ([tmp_path / "a.mp4"], "not an image, a bag or a video"),
        ([folder, "--start", "1:30"], "Still images have no times"),
        (["sim", "--start", "1:00:00"], "no frames between"),
        (["sim", "--start", "9", "--end", "0:09"], "--end must be after"),
        (["sim", "--save", "none", "--annotate"], "cannot go with"),
        ([folder, "--topic", "/cam"], "not a bag"),
        ([folder, "--detector", "yolo"], "neither a model folder"),
    ]:
        assert uw("run", *arguments, "--out", out) == 1
        assert cause in capsys.readouterr().err.splitlines()[-1]
    assert not out.exists()


@pytest.mark.parametrize(("number", "save"), [(signal.SIGHUP, "video"), (signal.SIGTERM, "bag")])
def test_a_signal_leaves_valid_output_and_no_traceback(out, number, save):
    process = start_uw("run", "sim", "--out", out, "--save", save)
    lines = out / "detections.jsonl"
    wait_until(lambda: lines.exists() and lines.stat().st_size, "a frame")
    process.send_signal(number)
    assert "Traceback" not in process.communicate(timeout=60)[0]
    assert process.returncode == 130
    written = open_source(str(out / ("bag" if save == "bag" else "enhanced.mp4")))
    assert len(list(written.frames())) == len(read_lines(out)) < open_source("sim").count


def test_doctor_and_bench(capsys):
    assert uw("doctor") == 0
    assert "objects in a simulated frame" in capsys.readouterr().out
    assert uw("bench", "--size", "320x240", "--frames", "2") == 0
    stages = [line.split()[0] for line in capsys.readouterr().out.split("p95 ms\n")[1].splitlines()]
    assert stages == ["load", "predict", "apply", "detect", "select", "track", "total"]
