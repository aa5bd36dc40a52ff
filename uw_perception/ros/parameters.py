"""Parameters that describe themselves and check their values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from uw_perception.errors import InputError


@dataclass(frozen=True)
class Setting:
    """Only `live` ones can be set while running. A default of () makes a list of names."""

    default: Any
    description: str
    limits: tuple[float, float] | None = None
    choices: Sequence[Any] = ()
    live: bool = False

    def declare(self, node: Node, name: str) -> Any:
        # Typed strictly, ROS would refuse 5 for 5.0, and an empty list for a list.
        descriptor = ParameterDescriptor(
            description=self.description, read_only=not self.live, dynamic_typing=True
        )
        if self.limits and isinstance(self.default, float):
            low, high = map(float, self.limits)
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
        elif self.limits:
            low, high = self.limits
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        if self.choices:
            descriptor.additional_constraints = f"One of: {', '.join(map(str, self.choices))}"
        default = "" if self.default == () else self.default
        return self.checked(name, node.declare_parameter(name, default, descriptor).value)

    def checked(self, name: str, value: Any) -> Any:
        if self.default == () and not isinstance(value, (int, float)):
            parts = value.split(",") if isinstance(value, str) else value or ()
            return tuple(filter(None, (str(part).strip() for part in parts)))
        kind = type(self.default)
        if kind is float and type(value) is int:
            value = float(value)
        if type(value) is not kind:
            wanted = f"of type {'list' if kind is tuple else kind.__name__}"
        elif self.limits and not self.limits[0] <= value <= self.limits[1]:
            wanted = "from {} to {}".format(*self.limits)
        elif self.choices and value not in self.choices:
            wanted = f"one of {', '.join(map(str, self.choices))}"
        else:
            return value
        raise InputError(f"The parameter '{name}' must be {wanted}, not {value!r}.")
