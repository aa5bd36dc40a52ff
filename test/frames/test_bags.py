import shutil
import sqlite3

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from support.bags import write_bag

from uw_perception.errors import FrameError, InputError
from uw_perception.frames.sources import open_source

FRAMES = list(np.random.default_rng(0).integers(0, 256, (12, 240, 320, 3), np.uint8))


def read(path, topic=None):
    return [frame.decode_bgr() for frame in open_source(str(path), topic).frames()]


@pytest.mark.parametrize("kind", ["mcap", "sqlite3"])
@pytest.mark.parametrize("packing", [None, "file", "message"])
def test_bags_give_their_pixels_with_or_without_metadata(tmp_path, caplog, kind, packing):
    bag = write_bag(tmp_path / "plongée 50%", FRAMES, kind, packing=packing)
    assert np.array_equal(read(bag), FRAMES)
    (bag / "metadata.yaml").unlink()
    assert np.array_equal(read(bag), FRAMES)
    assert np.array_equal(read(next(bag.iterdir())), FRAMES)
    assert not caplog.records


def storage_file(folder, kind, **options):
    bag = write_bag(folder / "b.bag", FRAMES, kind, **options)
    return bag if kind == "ros1" else next(p for p in bag.iterdir() if p.suffix != ".yaml")


@pytest.mark.parametrize("kind", ["mcap", "sqlite3", "ros1"])
@pytest.mark.parametrize("whole", [4, 11])
def test_a_bag_cut_short_gives_every_whole_frame_and_says_so(tmp_path, caplog, kind, whole):
    file = storage_file(tmp_path, kind)
    content = file.read_bytes()
    file.write_bytes(content[: content.index(FRAMES[whole][100, :4, ::-1].tobytes())])
    assert np.array_equal(read(file.parent), FRAMES[:whole])
    assert ["cut short" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize(
    ("kind", "packing"),
    [("mcap", "storage"), ("mcap", "file"), ("sqlite3", "file"), ("ros1", "lz4"), ("ros1", "bz2")],
)
def test_a_compressed_bag_cut_short(tmp_path, caplog, kind, packing):
    file = storage_file(tmp_path, kind, packing=packing)
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    found = read(file)
    assert 5 <= len(found) <= 9
    assert np.array_equal(found, FRAMES[: len(found)])
    assert "cut short" in caplog.text


def test_a_long_sqlite_bag_cut_below_the_top_of_its_tree(tmp_path):
    frames = [FRAMES[i % 12][i % 200 :, :30][:30] for i in range(1500)]
    file = next(write_bag(tmp_path / "b", frames, "sqlite3").glob("*.db3"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 5])
    found = read(file)
    assert 280 < len(found) <= 300
    assert np.array_equal(found, frames[: len(found)])


def test_messages_still_in_sqlites_log_are_read(tmp_path):
    file = storage_file(tmp_path, "sqlite3")
    recorder = sqlite3.connect(file, isolation_level=None)
    recorder.execute("PRAGMA journal_mode = WAL")
    recorder.execute("INSERT INTO messages SELECT id + 99, topic_id, timestamp, data FROM messages")
    crashed = shutil.copytree(file.parent, tmp_path / "crashed")
    recorder.close()
    assert np.array_equal(read(crashed), FRAMES * 2)


def test_a_split_bag_is_read_in_order_past_a_ruined_part(tmp_path, caplog):
    (tmp_path / "split").mkdir()
    for index, name in enumerate(["d_2.mcap", "d_9.MCAP", "d_10.mcap"]):
        part = write_bag(tmp_path / str(index), FRAMES[4 * index : 4 * index + 4])
        next(part.glob("*.mcap")).rename(tmp_path / "split" / name)
    (tmp_path / "split/d_3.mcap").touch()
    (tmp_path / "split/d_10.mcap.zstd").write_bytes(zstandard.compress(b"half written"))
    assert np.array_equal(read(tmp_path / "split"), FRAMES)
    assert "d_3.mcap is cut short" in caplog.text


@pytest.mark.parametrize("kind", ["mcap", "sqlite3", "ros1"])
def test_garbled_bytes_never_end_in_a_traceback(tmp_path, kind):
    bag = write_bag(tmp_path / "b.bag", [frame[:4, :4] for frame in FRAMES], kind)
    file = bag if kind == "ros1" else next(p for p in bag.iterdir() if p.suffix != ".yaml")
    content = file.read_bytes()

    @given(st.integers(0, len(content)), st.binary(min_size=1, max_size=9))
    def check(at, junk):
        file.write_bytes(content[:at] + junk + content[at + len(junk) :])
        try:
            assert len(read(file)) <= len(FRAMES)
        except (FrameError, InputError) as error:
            assert str(error).endswith(".") or "damaged" in str(error)

    check()


def test_the_camera_is_picked_from_among_the_nodes_outputs(tmp_path):
    bag = write_bag(tmp_path / "b", FRAMES[:1], topics=("/cam", "/uw/image_enhanced"))
    assert open_source(str(bag)).topic == "/cam"


def test_several_cameras_are_listed_and_one_can_be_chosen(tmp_path):
    bag = write_bag(tmp_path / "b", FRAMES, topics=("/left", "/right"))
    with pytest.raises(InputError, match="Choose one of /left, /right"):
        read(bag)
    with pytest.raises(InputError, match="no camera topic /rear"):
        read(bag, "/rear")
    assert len(read(bag, "right")) == len(FRAMES)


def test_bags_written_by_ros(data):
    assert read(data / "bags/ros1_compressed.bag")[0].std() > 10
    assert read(data / "bags/ros2_sqlite_mono8")[0].shape == (2, 2, 3)
    with pytest.raises(InputError, match=r"no camera topic\. It has: /"):
        read(data / "bags/ros2_mcap_no_camera")
