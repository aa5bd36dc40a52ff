"""Enhance a camera's frames and detect objects in them."""

import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from uw_perception.common.ros_discovery import discovery_is_localhost_only

CONFIG = Path(get_package_share_directory("uw_perception"), "config")
ARGUMENTS = {
    "image_topic": ("/camera/image_raw", "The camera's Image or CompressedImage topic."),
    "namespace": ("uw", "The namespace of the nodes and their topics."),
    "params_file": (str(CONFIG / "pipeline.yaml"), "The nodes' parameters."),
    "enhancer": ("", "A name, a model folder or 'none'."),
    "detector": ("", "A model folder, a YOLO .onnx file or 'none'."),
    "backend": ("", "auto, tensorrt or cpu."),
    "cameras": ("", "Several cameras in place of image_topic, as NAME=TOPIC,NAME=TOPIC."),
    "mask": ("", "An image that is black over the vehicle's own parts."),
    "range_topic": ("", "An altimeter's Range, for positions on a flat seabed."),
    "depth_topic": ("", "A registered depth image, for positions."),
    "target_frame": ("", "The tf frame of positions."),
    "use_sim_time": ("", "Take the time from /clock."),
    "split": ("false", "Run the enhancer and the detector as separate nodes."),
    "source": ("", "A bag, video, folder or 'sim' to replay in place of the camera."),
    "source_topic": ("", "The camera topic of a source bag that has several."),
    "loop": ("true", "Repeat the source; if false, the launch ends with it."),
    "record": ("", "An MP4 file to which the annotated frames are written."),
}
# Given at launch, these override params_file.
PARAMETERS = (
    "enhancer",
    "detector",
    "backend",
    "cameras",
    "mask",
    "range_topic",
    "depth_topic",
    "target_frame",
)
RESPAWN_DELAY_S = 0.5


def end_launch_if(name: str, always: bool) -> Callable[[Any, LaunchContext], Any]:
    """Bad settings end a launch as it starts. A node that has once run is only ever respawned."""
    exits = itertools.count()

    def on_exit(event: Any, context: LaunchContext) -> Any:
        never_ran = next(exits) == 0 and event.returncode == os.EX_CONFIG
        return (
            Shutdown(reason=f"{name} ended")
            if (always or never_ran) and not context.is_shutdown
            else None
        )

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


def make_nodes(context: LaunchContext) -> list[Any]:
    given = {name: LaunchConfiguration(name).perform(context) for name in ARGUMENTS}
    params_file = Path(given["params_file"]).expanduser()
    if not params_file.is_file():
        # launch_ros would only warn, and go to sea with the defaults.
        raise FileNotFoundError(f"The params_file {params_file} does not exist.")

    def flag(name: str) -> bool:
        return bool(IfCondition(LaunchConfiguration(name)).evaluate(context))

    def texts(*names: str) -> dict[str, Any]:
        """As text, even where YAML would read a folder's name as a number."""
        return {
            n: ParameterValue(LaunchConfiguration(n), value_type=str) for n in names if given[n]
        }

    def node(name: str, image_topic: str, overrides: dict[str, Any]) -> Node:
        if given["use_sim_time"]:
            overrides = {**overrides, "use_sim_time": flag("use_sim_time")}
        return Node(
            package="uw_perception",
            executable=f"{name}_node",
            name=name,
            namespace=given["namespace"],
            parameters=[params_file, overrides] if overrides else [params_file],
            remappings=[("image", image_topic)],
            additional_env=transport_environment(),
            output="screen",
            respawn=name not in ("replay", "recorder"),
            respawn_delay=RESPAWN_DELAY_S,
            on_exit=end_launch_if(name, always=name == "replay"),
        )

    camera = given["image_topic"]
    if flag("split"):
        nodes = [
            node("enhancer", camera, texts(*PARAMETERS)),
            node("detector", "image_enhanced", texts(*PARAMETERS)),
        ]
    else:
        nodes = [node("pipeline", camera, texts(*PARAMETERS))]
    if given["source"]:
        nodes.append(
            node("replay", camera, {**texts("source", "source_topic"), "loop": flag("loop")})
        )
    if given["record"]:
        nodes.append(node("recorder", "image_annotated", {"path": texts("record")["record"]}))
    return nodes


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=make_nodes)])
