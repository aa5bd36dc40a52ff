"""Enhance a camera's frames and detect objects in them."""

import itertools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.utilities import make_namespace_absolute, prefix_namespace

from uw_perception.common.ros_discovery import discovery_is_localhost_only
from uw_perception.errors import InputError
from uw_perception.parameters import OTHERS, PERCEPTION, REPLAY, SIMULATED_RANGE_TOPIC
from uw_perception.ros.launch_parameters import LaunchParameters
from uw_perception.ros.main import EXIT_WITH_STDIN

CONFIG = Path(get_package_share_directory("uw_perception"), "config")
OWN_ARGUMENTS = {
    "image_topic": ("/camera/image_raw", "The camera's topic: images or video."),
    "namespace": ("uw", "The namespace of the nodes and their topics."),
    "params_file": (str(CONFIG / "pipeline.yaml"), "The parameters, which arguments override."),
    "split": ("false", "Run the enhancer and the detector as separate nodes."),
    "record": ("", "An MP4 file to which the annotated frames are written."),
}
PARAMETER_ARGUMENTS = {
    name: ("", option.description)
    for name, option in (PERCEPTION | REPLAY | {"use_sim_time": OTHERS["use_sim_time"]}).items()
}
RESPAWN_DELAY_S = 0.5


def end_launch_if(name: str, always: bool) -> Callable[[Any, LaunchContext], Any]:
    """Bad settings end a launch as it starts. A node that has once run is only ever respawned."""
    exits = itertools.count()

    def fail(_: LaunchContext) -> None:
        # Only an exception gives the launch an exit status other than 0.
        raise InputError(f"The {name} node cannot run with these settings; the cause is above.")

    def on_exit(event: Any, context: LaunchContext) -> Any:
        if next(exits) == 0 and event.returncode == os.EX_CONFIG:
            return OpaqueFunction(function=fail)
        return Shutdown(reason=f"{name} ended") if always and not context.is_shutdown else None

    return on_exit


def transport_environment() -> dict[str, str]:
    """Settings under which large frames arrive, wherever the user has made none."""
    # Keeps frame-sized buffers in the heap; mapping each one anew costs more than enhancing it.
    wanted = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}
    # A thread's own arena hands its memory back all the same, which doubles the time at 4K.
    wanted["MALLOC_ARENA_MAX"] = "1"
    if not os.environ.get("FASTDDS_DEFAULT_PROFILES_FILE"):
        # A profile's transports come on top of those that ROS adds, so ours must be as closed.
        profile = "fastdds_localhost.xml" if discovery_is_localhost_only() else "fastdds.xml"
        wanted["FASTRTPS_DEFAULT_PROFILES_FILE"] = str(CONFIG / profile)
    return {name: value for name, value in wanted.items() if not os.environ.get(name)}


def typed_arguments(context: LaunchContext) -> list[str]:
    """The names on the command line, unless it started a parent, which has arguments of its own."""
    this = Path(__file__)
    by_name = ("uw_perception", this.name) in itertools.pairwise(sys.argv)
    by_path = any(
        word.endswith(this.name) and Path(word).resolve() == this.resolve() for word in sys.argv
    )
    return [pair.partition(":=")[0] for pair in context.argv] if by_name or by_path else []


def make_nodes(context: LaunchContext) -> list[Any]:
    given = context.launch_configurations
    namespace = prefix_namespace(given.get("ros_namespace"), given["namespace"])
    parameters = LaunchParameters(
        Path(given["params_file"]), make_namespace_absolute(namespace) or "", given
    )
    parameters.check_arguments(typed_arguments(context), OWN_ARGUMENTS)

    camera, replayed = given["image_topic"], parameters.of("replay")
    source = replayed.get("source")
    origin = (source and replayed.get("source_topic")) or camera
    image_topics = {"pipeline": camera}
    if IfCondition(LaunchConfiguration("split")).evaluate(context):
        image_topics = {"enhancer": camera, "detector": "image_enhanced"}
    if source:
        image_topics["replay"] = camera
    if given["record"]:
        image_topics["recorder"] = "image_annotated"
    parameters.check_sections(list(image_topics))

    def node(name: str, image_topic: str) -> Node:
        values = parameters.of(name)
        if name != "replay":
            # It may hold a password.
            values.pop("source", None)
        if name == "recorder":
            values["path"] = given["record"]
        if source == "sim" and not values.get("range_topic"):
            values["range_topic"] = SIMULATED_RANGE_TOPIC
        return Node(
            package="uw_perception",
            executable=f"{name}_node",
            name=name,
            namespace=given["namespace"],
            parameters=[values] if values else [],
            # The name of the camera's own topic tells whether its frames are rectified.
            remappings=[("image", image_topic), ("camera_image", origin)],
            additional_env=transport_environment() | {EXIT_WITH_STDIN: "1"},
            output="screen",
            respawn=name not in ("replay", "recorder"),
            respawn_delay=RESPAWN_DELAY_S,
            on_exit=end_launch_if(name, always=name == "replay"),
        )

    return [node(name, topic) for name, topic in image_topics.items()]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in (OWN_ARGUMENTS | PARAMETER_ARGUMENTS).items()
    ]
    # In a group, so that our empty defaults do not reach what a parent launch includes next.
    return LaunchDescription([GroupAction([*declared, OpaqueFunction(function=make_nodes)])])
