import numpy as np
import pytest
from support.bags import write_bag

from uw_perception.errors import InputError
from uw_perception.frames.sources import open_source

FRAMES = list(np.random.default_rng(0).integers(0, 256, (12, 240, 320, 3), np.uint8))


def read(path, topic=None):
    return [frame.decode_bgr() for frame in open_source(str(path), topic).frames()]


@pytest.mark.parametrize("kind", ["mcap", "sqlite3"])
@pytest.mark.parametrize("packing", [None, "file", "message"])
def test_bags_give_their_pixels(tmp_path, kind, packing):
    assert np.array_equal(read(write_bag(tmp_path / "b", FRAMES, kind, packing=packing)), FRAMES)


@pytest.mark.parametrize("kind", ["mcap", "sqlite3"])
def test_a_bag_needs_no_metadata(tmp_path, kind):
    bag = write_bag(tmp_path / "b", FRAMES, kind)
    (bag / "metadata.yaml").unlink()
    assert np.array_equal(read(bag), FRAMES)
    assert np.array_equal(read(next(bag.iterdir())), FRAMES)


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
