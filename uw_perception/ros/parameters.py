"""Parameters that describe themselves and check their range."""

from collections.abc import Sequence
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from uw_perception.errors import InputError


def declare(
    node: Node,
    name: str,
    default: Any,
    description: str,
    *,
    limits: tuple[float, float] | None = None,
    choices: Sequence[Any] = (),
    live: bool = False,
) -> Any:
    """Declare a parameter and return its value. Only `live` ones can be set while running."""
    descriptor = ParameterDescriptor(description=description, read_only=not live)
    if limits and isinstance(default, float):
        descriptor.floating_point_range = [
            FloatingPointRange(from_value=limits[0], to_value=limits[1])
        ]
    elif limits:
        descriptor.integer_range = [IntegerRange(from_value=limits[0], to_value=limits[1], step=1)]
    listed = ", ".join(map(str, choices))
    if choices:
        descriptor.additional_constraints = f"One of: {listed}"
    value = node.declare_parameter(name, default, descriptor).value
    if choices and value not in choices:
        raise InputError(f"The parameter '{name}' must be one of {listed}, not '{value}'.")
    return value
