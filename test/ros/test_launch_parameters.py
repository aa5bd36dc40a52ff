"""What the launch file accepts and refuses, without starting it."""

import re
from pathlib import Path

import pytest
import rclpy
import yaml
from support.commands import ROOT

from uw_perception.errors import InputError
from uw_perception.parameters import PARAMETERS, PERCEPTION
from uw_perception.params_file import node_parameters, read_sections
from uw_perception.ros.launch_parameters import LaunchParameters
from uw_perception.ros.parameters import given

SHIPPED = ROOT / "config/pipeline.yaml"


def resolve(tmp_path, sections, nodes=("pipeline",), **arguments):
    path = tmp_path / "p.yaml"
    content = {name: {"ros__parameters": values} for name, values in sections.items()}
    path.write_text(yaml.safe_dump(content, sort_keys=False))
    parameters = LaunchParameters(path, "/uw", arguments)
    parameters.check_arguments(arguments, ["split"])
    parameters.check_sections(nodes)
    return parameters.of(nodes[0])


def test_the_shipped_file_lists_every_parameter_at_its_default():
    values = LaunchParameters(SHIPPED, "/uw", {}).of("pipeline")
    assert values.keys() == {*PERCEPTION, "still_rate_hz"}
    assert values == {n: PARAMETERS[n].as_parameter(PARAMETERS[n].default) for n in values}


def test_the_file_of_the_first_release_loads():
    values = LaunchParameters(Path(__file__).with_name("0.1.0.yaml"), "/uw", {}).of("pipeline")
    assert (values["min_score"], values["classes"], values["autostart"]) == (0.3, "", True)


def test_arguments_get_their_types_and_win_over_every_section(tmp_path):
    qos = "qos_overrides./uw/detections.publisher"
    arguments = {
        "min_score": "0.9", "tiles": "2", "max_rate_hz": "5", "detector": "12", "loop": "0",
        "classes": "[a, 7]", "object_sizes": "a=3,b=.5", "cameras": "left=/l", "mask": "",
        "left.port_index": "1.34", f"{qos}.depth": "3", f"{qos}.reliability": "best_effort",
    }  # fmt: skip
    sections = {"/uw/pipeline": {"min_score": 0.1}, "/**": {"min_score": 0.2, "mask": "m.png"}}
    assert resolve(tmp_path, sections, **arguments) == {
        "min_score": 0.9, "tiles": 2, "max_rate_hz": 5.0, "detector": "12", "loop": False,
        "classes": ["a", "7"], "object_sizes": ["a=3.0", "b=0.5"], "cameras": ["left=/l"],
        "mask": "m.png", "left.port_index": 1.34, f"{qos}.depth": 3,
        f"{qos}.reliability": "best_effort",
    }  # fmt: skip


@pytest.mark.parametrize(
    "others",
    [
        {"/navigation": {"min_scor": 1, "anything": 2}},
        {"/port/pipeline": {"min_score": 0.9}},
        {"/uw/detector": {"min_score": 0.9}},
        {"/pipeline": {"pump_rate": 3}},
        {
            "/**": {
                "use_sim_time": True,
                "qos_overrides": {"/uw/objects": {"publisher": {"depth": 1}}},
            }
        },
        {"/**": {"cameras": ["left=/l"], "left": {"mask": "l.png"}}},
    ],
)
def test_what_is_for_others_stays_legal(tmp_path, others):
    assert resolve(tmp_path, {"/uw/*": {"min_score": 0.4}} | others)["min_score"] == 0.4


@pytest.mark.parametrize(
    ("sections", "arguments", "named"),
    [
        ({"/**": {"min_scor": 0.5}}, {}, "'min_scor'; the nearest is 'min_score'"),
        ({"/**": {"tiles": 1}}, {"minscore": "1"}, "'minscore'; the nearest is 'min_score'"),
        ({"/**": {"tiles": 1}}, {"spilt": "true"}, "the nearest is 'split'"),
        ({"/**": {"left.maks": "a"}}, {"cameras": "left=/l"}, "the nearest is 'left.mask'"),
        ({"/**": {"lfet.mask": "a"}}, {"cameras": "left=/l"}, "the nearest is 'left.mask'"),
        ({"/**": {"left.min_score": 1}}, {"cameras": "left=/l"}, "the nearest is 'min_score'"),
        ({"pipeline": {"tiles": 1}}, {}, "the nearest is '/uw/pipeline'"),
        ({"/perception": {"tiles": 1}}, {}, "the nearest is '/uw/pipeline'"),
        ({"/uw/detector": {"tiles": 1}}, {}, "the nearest is '/uw/pipeline'"),
        ({"/**": {"tiles": 1}, "/uw/pipline": {"tiles": 2}}, {}, "'/uw/pipline'"),
        ({"/**": {"tiles": 1}}, {"min_score": "30"}, "from 0 to 1"),
        ({"/**": {"tiles": 1}}, {"object_sizes": "gate=big"}, "must be a number"),
        ({"/**": {"tiles": 1}}, {"classes": "[a"}, "is not a list"),
    ],
)
def test_what_would_be_ignored_is_refused_by_name(tmp_path, sections, arguments, named):
    with pytest.raises(InputError, match=re.escape(named)):
        resolve(tmp_path, sections, **arguments)


def test_a_file_is_read_as_ros_reads_it(tmp_path):
    keys = [
        "/**",
        "pipeline",
        "/uw/pipeline",
        "/*/pipeline",
        "/*",
        "/**/pipeline",
        "/uw/**",
        "uw/*",
    ]
    text = "".join(
        f"{k}: {{ros__parameters: {{v{i}: a, last: s{i}}}}}\n" for i, k in enumerate(keys)
    )
    path = tmp_path / "p.yaml"
    path.write_text(text + "uw: {detector: {ros__parameters: {left: {mask: m}, classes: [a, b]}}}")
    for namespace, name in [
        ("/uw", "pipeline"),
        ("/uw", "detector"),
        ("", "pipeline"),
        ("/a/b", "c"),
    ]:
        arguments = ["--ros-args", "--params-file", str(path)]
        node = rclpy.create_node(name, namespace=namespace, cli_args=arguments)
        assert node_parameters(read_sections(path), f"{namespace}/{name}") == given(node)
        node.destroy_node()
