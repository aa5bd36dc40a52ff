"""Array types, by what they hold."""

from typing import Any

from numpy.typing import NDArray

# OpenCV's annotations do not carry the element type through, so these names only tell the reader.
Pixels = NDArray[Any]  # uint8, H×W×3
Floats = NDArray[Any]
Flags = NDArray[Any]
Ints = NDArray[Any]
