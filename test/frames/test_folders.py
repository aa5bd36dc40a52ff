import cv2
import numpy as np
import pytest
from support.bags import write_bag
from support.commands import uw

from uw_perception.common.output_folder import OutputFolder
from uw_perception.errors import InputError
from uw_perception.frames.images import read_image_bgr
from uw_perception.frames.sources import open_source

PICTURE = np.full((8, 8, 3), 90, np.uint8)


def add_photos(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(cv2.imencode(".jpg", PICTURE)[1].tobytes())


def names(folder, topic=None):
    return [frame.name for frame in open_source(str(folder), topic).frames()]


def test_linked_folders_are_followed_once_and_never_back_up(tmp_path):
    add_photos(tmp_path, "dive/a.JFIF", "dive/real/b.jpg", "card/c.jpg", "elsewhere.jpg")
    links = {"card": "../card", "alias": "real", "real/loop": "..", "up": "..", "gone": "nowhere"}
    for name, target in links.items():
        (tmp_path / "dive" / name).symlink_to(target)
    assert names(tmp_path / "dive") == ["a", "card/c", "real/b"]


def test_our_own_results_are_not_footage(tmp_path, caplog):
    add_photos(tmp_path, "a.jpg", "enhanced/mine.jpg")
    for save in ("frames", "video", "bag"):
        plain = ("--enhancer", "none", "--detector", "none", "--annotate", "--save", save)
        assert uw("run", tmp_path, "--out", tmp_path / f"as_{save}", *plain) == 0
    with OutputFolder(tmp_path / "enhanced", "label", ["images"], [], False) as out:
        out.write("images/picked.jpg", (tmp_path / "a.jpg").read_bytes())
    assert names(tmp_path) == ["a", "enhanced/mine"]
    assert names(tmp_path / "enhanced") == ["images/picked", "mine"]
    assert names(tmp_path / "as_frames/enhanced") == ["a", "enhanced/mine"]
    assert "holds more" not in caplog.text


def test_photos_beside_a_bag_need_a_choice(tmp_path):
    bag = write_bag(tmp_path / "dive", [PICTURE])
    add_photos(bag, "stills/a.jpg")
    with pytest.raises(InputError, match=r"both a bag .* and 1 images.*--topic"):
        names(bag)
    assert names(bag, "/cam") == names(next(bag.glob("*.mcap"))) == ["000000"]


def test_what_is_left_out_is_named(tmp_path, caplog):
    write_bag(tmp_path / "dive", [PICTURE])
    (tmp_path / "clip.MP4").touch()
    with pytest.raises(InputError, match=r"videos: 1, such as .*clip\.MP4; bag files: 1"):
        names(tmp_path)
    add_photos(tmp_path, "a.jpg", "a.dng", "b.HEIC")
    assert names(tmp_path) == ["a"]
    assert all(name in caplog.text for name in ("clip.MP4", "dive.mcap", "b.HEIC"))


def test_a_16_bit_file_uses_all_its_bits_unless_told(tmp_path):
    cv2.imwrite(str(tmp_path / "dark.png"), np.full((8, 8, 3), 3200, np.uint16))
    assert read_image_bgr(tmp_path / "dark.png")[0, 0, 0] == 12
    options = ("--enhancer", "none", "--detector", "none", "--significant-bits", 12)
    assert uw("run", tmp_path / "dark.png", "--out", tmp_path / "out", *options) == 0
    assert read_image_bgr(tmp_path / "out/enhanced/dark.png")[0, 0, 0] == 200
    (tmp_path / "a.pgm").write_bytes(b"P5\n# 12 bits\n2 2\n4095\n" + (3200).to_bytes(2, "big") * 4)
    assert read_image_bgr(tmp_path / "a.pgm")[0, 0, 0] == 200
