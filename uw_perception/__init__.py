"""Underwater image enhancement and object detection."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uw_perception.pipeline import Pipeline

__all__ = ["Pipeline"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `uw --help` and the launch file load no numerical library.
    if name == "Pipeline":
        from uw_perception.pipeline import Pipeline

        return Pipeline
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
