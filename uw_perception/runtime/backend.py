"""The contract that every back end keeps."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.runtime.enhanced_frame import EnhancedFrame
from uw_perception.runtime.models import Model

if TYPE_CHECKING:
    from uw_perception.runtime.detectors.base import Detector

# A network's outputs by name, without their batch. The next run may overwrite them.
Tensors = dict[str, Floats]
DetectorNetwork = Callable[[Pixels], Tensors]
ImageNetwork = Callable[[Pixels], Pixels]
Corrector = Callable[[Pixels, Floats], EnhancedFrame]


class Backend(Protocol):
    """Turns models into functions, which work until it is closed.

    Calls come from one thread at a time, though not always the same one.
    """

    name: str

    def load_detector(self, detector: "Detector") -> DetectorNetwork:
        """From a letterboxed H×W×3 frame to the network's outputs."""

    def load_image_network(self, enhancer: Model) -> ImageNetwork:
        """From an image-to-image network's H×W×C input to a new picture."""

    def load_corrector(self, enhancer: Model) -> Corrector:
        """From a frame and the correction that was predicted for it, to the enhanced frame."""

    def close(self) -> None:
        """Give back threads and device memory."""
