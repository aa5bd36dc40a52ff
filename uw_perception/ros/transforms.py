"""tf2, listened to only while positions are wanted."""

from typing import Any

from geometry_msgs.msg import Transform
from rclpy.node import Node
from rclpy.time import Time
from tf2_ros import Buffer, TransformException, TransformListener

from uw_perception.errors import PositionError
from uw_perception.frames.frame import header_stamp_ns
from uw_perception.locating.positions import Pose


class Transforms:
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

    def at(self, parent: str, header: Any) -> Transform:
        """The pose of a message's frame when the message was captured."""
        if not parent or parent == header.frame_id:
            return Transform()
        try:
            stamp = Time(nanoseconds=header_stamp_ns(header))
            return self._buffer.lookup_transform(parent, header.frame_id, stamp).transform
        except (TransformException, ValueError) as error:
            raise PositionError(
                f"There is no transform from '{header.frame_id}' to '{parent}': {error}"
            ) from error


def to_pose(transform: Transform) -> Pose:
    turn, shift = transform.rotation, transform.translation
    return Pose.from_quaternion((turn.x, turn.y, turn.z, turn.w), (shift.x, shift.y, shift.z))
