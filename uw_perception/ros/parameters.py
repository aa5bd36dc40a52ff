"""ROS parameters that describe themselves and check their values."""

from dataclasses import replace
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from uw_perception.options import Option
from uw_perception.parameters import PARAMETERS


def checked(option: Option, name: str, value: Any) -> Any:
    return option.parse(name, value) if isinstance(value, str) else option.checked(name, value)


def declare(
    node: Node, name: str, camera: str = "", ignore_override: bool = False, **changes: Any
) -> Any:
    """The value of one of PARAMETERS, or of a camera's own. `changes` are to its Option."""
    option, name = replace(PARAMETERS[name], **changes), f"{camera}.{name}".lstrip(".")
    # Typed strictly, ROS would refuse 5 for 5.0, and an empty list for a list.
    descriptor = ParameterDescriptor(
        description=option.description, read_only=not option.live, dynamic_typing=True
    )
    if option.limits and isinstance(option.default, int):
        low, high = option.limits
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
    elif option.limits and option.default != ():
        low, high = map(float, option.limits)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    if option.choices:
        descriptor.additional_constraints = f"One of: {', '.join(map(str, option.choices))}"
    default = option.as_parameter(option.default)
    return checked(
        option, name, node.declare_parameter(name, default, descriptor, ignore_override).value
    )


def given(node: Node) -> dict[str, Any]:
    """All that files and the command line gave the node, declared or not."""
    # rclpy has no public call for this.
    return {name: parameter.value for name, parameter in node._parameter_overrides.items()}
