import os
import shutil
import subprocess
import sys
import time

import pytest
from support.commands import ROOT

from uw_perception.common.output_folder import OutputFolder
from uw_perception.errors import InputError

NAMES = ("pictures", "log.txt", "bag", "dataset")
KILLED_RUN = """
import os, sys, pathlib
from uw_perception.common.output_folder import OutputFolder
with OutputFolder(pathlib.Path(sys.argv[1]), "run", (), [], False) as out:
    out.write("pictures/a.png", b"a")
    out.reserve("log.txt").write_text("half a li")
    os.kill(os.getpid(), 9)
"""


def folder(path, names=NAMES, command="run"):
    return OutputFolder(path, command, names, [], overwrite=True)


def contents(path):
    files = (each for each in path.rglob("[!.]*") if each.is_file())
    return {each.relative_to(path).as_posix(): each.read_bytes() for each in files}


def replace(path, names=NAMES):
    with folder(path, names):
        return contents(path)


@pytest.fixture
def result(tmp_path):
    with folder(tmp_path / "out") as out:
        out.write("pictures/deep/a.png", b"a")
        out.write("dataset/a.txt", b"0 1")
        out.reserve("log.txt").write_text("log")
        (bag := out.reserve("bag")).mkdir()
        (bag / "bag.mcap").write_text("bag")
    return out.path


def test_an_unchanged_result_goes_whole_also_from_a_copy(result, tmp_path):
    copy = shutil.copytree(result, tmp_path / "copy", copy_function=shutil.copy)
    assert replace(result) == replace(copy) == {}
    assert not any(result.iterdir())


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("dataset/a.txt", "was changed"),
        ("log.txt", "was changed"),
        ("bag/bag.mcap", "was changed"),
        ("bag/mine.txt", "not known"),
        ("pictures/deep/mine.png", "not known"),
    ],
)
def test_a_changed_or_added_file_is_named_and_nothing_goes(result, name, cause):
    (result / name).write_text("1 1")
    before = contents(result)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        replace(result)
    assert contents(result) == before


def test_what_this_run_does_not_write_goes_only_if_unchanged_and_not_a_dataset(result):
    (result / "bag/mine.txt").write_text("mine")
    (result / "pictures/.DS_Store").write_text("")
    assert set(replace(result, ["log.txt"])) == {"bag/bag.mcap", "bag/mine.txt", "dataset/a.txt"}
    (result / "bag/mine.txt").unlink()
    assert replace(result) == {}


def test_a_label_corrected_while_the_run_goes_on_is_kept(tmp_path):
    with folder(tmp_path) as out:
        out.write("dataset/a.txt", b"0")
        (tmp_path / "dataset/a.txt").write_text("1")
        with pytest.raises(InputError, match="exists already"):
            out.write("dataset/a.txt", b"0")
    with pytest.raises(InputError, match="was changed"):
        replace(tmp_path)


def test_a_link_is_not_taken_for_the_file_that_it_replaced(result, tmp_path):
    (result / "log.txt").rename(tmp_path / "kept.txt")
    (result / "log.txt").symlink_to(tmp_path / "kept.txt")
    with pytest.raises(InputError, match=r"log\.txt"):
        replace(result)


def test_commands_share_a_folder_but_two_runs_of_one_do_not(result):
    with folder(result, ["report.html"], "eval") as out:
        out.write("report.html", b"r")
        with pytest.raises(InputError, match="Another run"), folder(result, [], "eval"):
            pass
    assert replace(result) == {"report.html": b"r"}


def test_a_killed_run_is_replaced_unless_it_was_changed_afterwards(tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLED_RUN, tmp_path], cwd=ROOT).returncode == -9
    written_s = (tmp_path / "log.txt").stat().st_mtime
    os.utime(tmp_path / "log.txt", (0, time.time() + 60))
    with pytest.raises(InputError, match=r"log\.txt"):
        replace(tmp_path)
    os.utime(tmp_path / "log.txt", (0, written_s))
    assert replace(tmp_path) == {}
