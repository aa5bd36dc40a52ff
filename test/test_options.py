import math
import subprocess
import sys
from dataclasses import FrozenInstanceError

import numpy as np
import pytest
from support.commands import ROOT

from uw_perception.cli.main import build_parser
from uw_perception.cli.options import chosen_options
from uw_perception.errors import InputError
from uw_perception.options import Options
from uw_perception.params_file import read_options, write_options


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("min_score", value) for value in (30, -0.1, math.nan, "0.5", True)],
        *[("class_min_scores", v) for v in ("a", "a=2", "a=nan", "a=0.1,a=0.2", {"a": 30})],
        ("classes", 3),
        ("tiles", 0),
        ("tiles", 1.5),
        ("strength", 1.1),
        ("backend", "gpu"),
        ("significant_bits", 7),
    ],
)
def test_a_bad_value_is_refused_by_name(name, value):
    with pytest.raises(InputError, match=name):
        Options(**{name: value})


def test_each_spelling_is_stored_alike_and_frozen():
    spellings = ("a=0.5, b=1", ["a=0.5", "b = 1"], {"a": np.float32(0.5), "b": 1})
    (options,) = {Options(class_min_scores=each, tiles=np.int64(2)) for each in spellings}
    assert options.class_min_scores == (("a", 0.5), ("b", 1.0))
    with pytest.raises(FrozenInstanceError):
        options.min_score = 30


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, [0.6, 0.3]),
        ({"min_score": 0}, [0, 0]),
        ({"min_score": 0.4, "class_min_scores": "GATE=0.9"}, [0.4, 0.9]),
        ({"classes": "fish", "class_min_scores": "gate=0.1"}, [0.6, math.inf]),
    ],
)
def test_thresholds_come_from_the_card_unless_given(given, expected):
    assert [*Options(**given).min_scores(["Fish", "gate"], {"Fish": 0.6}).values()] == expected


def test_a_pipelines_options_change_only_in_a_twin(pipeline):
    twin = pipeline.with_options(min_score=0.9, classes=["echinus"])
    assert [score for score in twin.min_scores.values() if score <= 1] == [0.9]
    assert max(pipeline.min_scores.values()) < 0.9
    with pytest.raises(AttributeError):
        pipeline.min_score = 30
    with pytest.raises(InputError, match="no class whale"):
        pipeline.with_options(classes="whale")
    with pytest.raises(InputError, match="new Pipeline"):
        pipeline.with_options(detector=None)


def test_options_load_no_numerical_library():
    program = "import sys, uw_perception.params_file; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)


def section(node, *lines):
    return f"{node}:\n  ros__parameters:\n" + "".join(f"    {line}\n" for line in lines)


@pytest.fixture
def read(tmp_path):
    def read(text, **choice):
        (tmp_path / "p.yaml").write_bytes(text.encode())
        return read_options(tmp_path / "p.yaml", **choice)

    return read


TWO, THREE = "tiles: 2", "tiles: 3"


@pytest.mark.parametrize(
    ("text", "tiles"),
    [
        ("", 1),
        ("\ufeff" + section("/**", TWO).replace("\n", "\r\n"), 2),
        (section("/**", TWO) + section("/uw/pipeline", THREE), 3),
        (section("/uw/pipeline", THREE) + section("/**", TWO), 2),
        (section("/**", TWO) + section("/**", "jpeg_quality: 5"), 2),
        (section("/**", TWO) + section("/sonar", THREE), 2),
        (section("/rov/front/pipeline", TWO), 2),
        (section("/**/pipeline", TWO), 2),
        (section("/rov/*", TWO), 2),
        (section("/uw/enhancer", THREE) + section("/uw/detector", TWO), 2),
        ("rov:\n  pipeline:\n    ros__parameters: {tiles: 2}", 2),
    ],
)
def test_sections_are_found(read, text, tiles):
    assert read(text) == Options(tiles=tiles)


def test_the_shipped_file_holds_the_defaults():
    assert read_options(ROOT / "config/pipeline.yaml") == Options()


def test_a_camera_or_a_node_is_chosen(read):
    text = section("/**", "cameras: [a=/a/raw, b=/b/raw]", "mask: all.png", "b: {mask: b.png}")
    assert read(text, camera="a").mask == "all.png"
    assert read(text, topic="/b/raw/compressed").mask == "b.png"
    assert read(section("/renamed", TWO), node="renamed").tiles == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("min_score: 0.5", "ros__parameters"),
        (section("/**", "min_scroe: 0.5"), "nearest is 'min_score'"),
        (section("/**", "MIN_SCORE: 0.5"), "unknown name"),
        (section("/**", "min_score: 30"), "from 0 to 1"),
        (section("/**", "mask:"), "no value"),
        (section("/**", "a: &a [*a]"), "aliases"),
        (section("/**", "\ttiles: 2"), "cannot be read"),
        (section("/uw/pipline", TWO), "no section for /uw/pipeline"),
        (section("/a/pipeline", TWO) + section("/b/pipeline", THREE), "--node"),
        (section("/**", "cameras: a=/a, b=/b", "a.mask: a.png"), "--camera"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_written_options_are_read_back_and_flags_win(tmp_path):
    options = Options(None, "007", min_score=1e-5, class_min_scores={"sea star": 0.25}, tiles=2)
    write_options(tmp_path / "p.yaml", options)
    assert read_options(tmp_path / "p.yaml") == options
    argv = ["run", "in", "--out", "o", "--params-file", str(tmp_path / "p.yaml")]
    chosen = chosen_options(build_parser().parse_args([*argv, "--tiles=1", "--min-score=auto"]))
    assert chosen == Options(None, "007", class_min_scores="sea star=0.25")
