"""A frame that an enhancer has taken, from which the picture and the detector's input come."""

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.letterbox import Letterbox
from uw_perception.enhance.kernel import CorrectionKernel


class EnhancedFrame:
    """A finished picture. Here and in the subclasses, calls may come in any order."""

    def __init__(self, image_bgr: Pixels) -> None:
        self._image_bgr = image_bgr

    @property
    def size_wh(self) -> tuple[int, int]:
        return self._image_bgr.shape[1], self._image_bgr.shape[0]

    def prefetch_picture(self) -> None:
        """A hint that the picture will be wanted, which lets its work overlap the detector's."""

    def picture_bgr(self) -> Pixels:
        """At full size. It shares no memory with the camera's frame."""
        return self._image_bgr

    def scaled_bgr(self, letterbox: Letterbox) -> Pixels:
        return letterbox.scale(self._image_bgr)


class RawFrame(EnhancedFrame):
    """The camera's frame, where there is no enhancer."""

    def picture_bgr(self) -> Pixels:
        return self._image_bgr.copy()


class CorrectedFrame(EnhancedFrame):
    """A frame and its correction, which is applied only at the sizes that are asked for."""

    def __init__(self, image_bgr: Pixels, correction: Floats, kernel: CorrectionKernel) -> None:
        super().__init__(image_bgr)
        self._correction, self._kernel = correction, kernel
        self._picture_bgr: Pixels | None = None

    def prefetch_picture(self) -> None:
        # Made before the detector's input, it leaves the frame in the processor's cache.
        self.picture_bgr()

    def picture_bgr(self) -> Pixels:
        if self._picture_bgr is None:
            self._picture_bgr = self._kernel.apply(self._image_bgr, self._correction)
        return self._picture_bgr

    def scaled_bgr(self, letterbox: Letterbox) -> Pixels:
        if self._picture_bgr is not None and letterbox.picks_pixels:
            # Picking pixels and correcting them give the same in either order.
            return letterbox.scale(self._picture_bgr)
        return self._kernel.apply(letterbox.scale(self._image_bgr), self._correction)
