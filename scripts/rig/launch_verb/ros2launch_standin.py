"""The rig's stand-in for the `ros2 launch` verb. The launch engine it calls is the real one."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ros2cli.command import CommandExtension


class LaunchCommand(CommandExtension):
    """Run a launch file (stand-in for ros2launch)."""

    def add_arguments(self, parser: ArgumentParser, cli_name: str) -> None:
        parser.add_argument("package")
        parser.add_argument("file")
        parser.add_argument("pairs", nargs="*", metavar="name:=value")

    def main(self, *, parser: ArgumentParser, args: Namespace) -> int | str:
        import launch
        from ament_index_python import get_package_share_directory
        from launch.launch_description_sources import AnyLaunchDescriptionSource

        hits = list(Path(get_package_share_directory(args.package)).rglob(args.file))
        if len(hits) != 1:
            return f"{len(hits)} files named {args.file} in the share directory of {args.package}"
        if any(":=" not in p for p in args.pairs):
            return "launch arguments must be name:=value"
        include = launch.actions.IncludeLaunchDescription(
            AnyLaunchDescriptionSource(str(hits[0])),
            launch_arguments=[tuple(p.split(":=", 1)) for p in args.pairs],
        )
        service = launch.LaunchService(argv=args.pairs, noninteractive=not sys.stdin.isatty())
        service.include_launch_description(launch.LaunchDescription([include]))
        return service.run()
