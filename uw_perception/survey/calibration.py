"""A ROS calibration file, as the CameraInfo that a driver would publish from it."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import yaml

from uw_perception.errors import InputError

MAX_BYTES = 1 << 16
MATRICES = {
    "k": ("camera_matrix", 9),
    "r": ("rectification_matrix", 9),
    "p": ("projection_matrix", 12),
    "d": ("distortion_coefficients", None),
}


def camera_info(size_wh: tuple[int, ...], k: Any, **fields: Any) -> Any:
    roi = SimpleNamespace(width=0, height=0, x_offset=0, y_offset=0)
    plain = {"d": [], "r": np.zeros(9), "p": np.zeros(12), "distortion_model": "plumb_bob"}
    sizes = {"width": size_wh[0], "height": size_wh[1], "binning_x": 0, "binning_y": 0}
    return SimpleNamespace(k=k, roi=roi, **plain | sizes | fields)


def read_calibration(path: Path) -> Any:
    """The YAML that camera_calibration writes, or OpenCV's with the same keys."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError("it is larger than 64 kB")
        content = path.read_bytes().replace(b"%YAML:", b"#")
        if any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(content)):
            raise ValueError("it has YAML aliases")
        # This loader keeps every value as text, and takes no notice of OpenCV's tags.
        values = yaml.load(content, yaml.BaseLoader)
        for key in ("image_width", "image_height", "camera_matrix"):
            if not isinstance(values, dict) or key not in values:
                raise ValueError(f"it has no {key}")
        fields = {
            field: _numbers(key, values[key], count)
            for field, (key, count) in MATRICES.items()
            if key in values
        }
        size_wh = (int(values["image_width"]), int(values["image_height"]))
        model = str(values.get("distortion_model", "plumb_bob"))
    except (ValueError, TypeError, RecursionError, yaml.YAMLError) as error:
        raise InputError(f"{path} is not a ROS calibration file: {error}.") from error
    return camera_info(size_wh, distortion_model=model, **fields)


def _numbers(key: str, matrix: Any, count: int | None) -> Any:
    numbers = np.array(
        matrix.get("data", []) if isinstance(matrix, dict) else matrix, float
    ).ravel()
    if count not in (None, len(numbers)):
        raise ValueError(f"its {key} has {len(numbers)} numbers, not {count}")
    return numbers
