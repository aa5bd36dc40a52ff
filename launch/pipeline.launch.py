"""Enhance a camera's frames and detect objects in them."""

import os
from pathlib import Path
from typing import Any

from ament_index_python import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

CONFIG = Path(get_package_share_directory("uw_perception"), "config")
ARGUMENTS = {
    "image_topic": ("/camera/image_raw", "The camera's Image or CompressedImage topic."),
    "namespace": ("uw", "The namespace of the nodes and their topics."),
    "params_file": (str(CONFIG / "pipeline.yaml"), "The nodes' parameters."),
    "enhancer": ("", "A name, a model folder or 'none'. Overrides params_file."),
    "detector": ("", "A name, a model folder or 'none'. Overrides params_file."),
    "backend": ("", "auto, tensorrt or cpu. Overrides params_file."),
    "split": ("false", "Run the enhancer and the detector as separate nodes."),
    "source": ("", "A bag, video, folder or 'sim' to replay in place of the camera."),
    "source_topic": ("", "The camera topic of a source bag that has several."),
    "loop": ("true", "Repeat the source; if false, the launch ends with it."),
    "record": ("", "An MP4 file to which the annotated frames are written."),
}


def transport_environment() -> dict[str, str]:
    """Settings under which large frames arrive, wherever the user has made none."""
    # Keeps frame-sized buffers in the heap; mapping each one anew costs more than enhancing it.
    wanted = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(256 << 20)}
    if not os.environ.get("FASTDDS_DEFAULT_PROFILES_FILE"):
        # A profile's transports come on top of those that ROS adds, so ours must be as closed.
        discovery = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "").upper()
        confined = os.environ.get("ROS_LOCALHOST_ONLY") == "1" or discovery in ("LOCALHOST", "OFF")
        profile = "fastdds_localhost.xml" if confined else "fastdds.xml"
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
        return Node(
            package="uw_perception",
            executable=f"{name}_node",
            name=name,
            namespace=given["namespace"],
            parameters=[params_file, overrides] if overrides else [params_file],
            remappings=[("image", image_topic)],
            additional_env=transport_environment(),
            output="screen",
            on_exit=lambda _, context: (
                None if context.is_shutdown else Shutdown(reason=f"{name} ended")
            ),
        )

    camera = given["image_topic"]
    if flag("split"):
        nodes = [
            node("enhancer", camera, texts("enhancer", "backend")),
            node("detector", "image_enhanced", texts("detector", "backend")),
        ]
    else:
        nodes = [node("pipeline", camera, texts("enhancer", "detector", "backend"))]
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
