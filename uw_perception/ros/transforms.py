"""tf2, listened to only while positions are wanted."""

from typing import Any

from rclpy.node import Node
from rclpy.time import Time
from tf2_ros import Buffer, TransformException, TransformListener

from uw_perception.errors import PositionError
from uw_perception.locating.pose import Pose


class Transforms:
    """One tf buffer for all of a node's cameras."""

    def __init__(self, node: Node) -> None:
        self._node, self._buffer = node, Buffer()
        self._listener: Any = None

    def poll(self, needed: bool) -> None:
        if needed and self._listener is None:
            self._listener = TransformListener(self._buffer, self._node)
        elif not needed and self._listener is not None:
            self._listener.unregister()
            self._listener = None

    def forget(self) -> None:
        """After time goes back, tf2 would refuse all that comes as too old. Static ones stay."""
        self._buffer.clear()

    def at(self, parent: str, child: str, stamp_ns: int) -> Pose:
        # tf2 strips the leading slash of ROS 1 names when it stores them, but not here.
        parent, child = parent.lstrip("/"), child.lstrip("/")
        try:
            stamped = self._buffer.lookup_transform(parent, child, Time(nanoseconds=stamp_ns))
        except (TransformException, ValueError) as error:
            raise PositionError(
                "transform", f"There is no transform from '{child}' to '{parent}': {error}"
            ) from error
        return Pose.from_transform(stamped.transform)
