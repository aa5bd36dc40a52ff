"""The TensorRT back end: a frame goes up once as uint8, and is resized and corrected on the GPU."""

import numpy as np

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import CANDIDATE_COUNT
from uw_perception.detect.letterbox import Letterbox
from uw_perception.enhance.correction import CORRECTION_LENGTH
from uw_perception.errors import FrameError
from uw_perception.runtime.tensorrt.builder import MAX_SIDE_PX
from uw_perception.runtime.tensorrt.cuda import Buffer, Gpu
from uw_perception.runtime.tensorrt.engine import Engine


class TensorRtBackend:
    """Owns the GPU's stream and the engines: "apply" or "redraw", and "detect"."""

    name = "tensorrt"

    def __init__(self, gpu: Gpu, engines: dict[str, Engine]) -> None:
        self.gpu = gpu
        self._engines = engines
        self._correction = Buffer(gpu, (1, CORRECTION_LENGTH), np.float32)
        self._placement = Buffer(gpu, (3,), np.float32)
        self._candidates = Buffer(gpu, (1, CANDIDATE_COUNT, 6), np.float32)
        self._frame, self._enhanced, self._picture, self._redrawn = (
            Buffer(gpu, (1, 1, 1, 3), np.uint8) for _ in range(4)
        )
        self._seen = self._frame

    def _fitted(self, buffer: Buffer, shape: tuple[int, ...]) -> Buffer:
        if buffer.shape == (1, *shape):
            return buffer
        fitted = Buffer(self.gpu, (1, *shape), np.uint8)
        buffer.close()
        return fitted

    def redraw(self, picture: Pixels) -> Pixels:
        self._picture = self._fitted(self._picture, picture.shape)
        self._redrawn = self._fitted(self._redrawn, (*picture.shape[:2], 3))
        self._picture.upload(picture)
        self._engines["redraw"].enqueue(picture=self._picture, enhanced_bgr=self._redrawn)
        return self._redrawn.download()

    def set_frame(self, image_bgr: Pixels) -> None:
        height, width = image_bgr.shape[:2]
        if max(width, height) > MAX_SIDE_PX:
            raise FrameError(
                f"The frame is {width}×{height}, over TensorRT's limit of {MAX_SIDE_PX} pixels a "
                "side; use the cpu back end."
            )
        # If the last frame's results were not wanted, its work may still be reading the buffers.
        self.gpu.wait()
        self._frame = self._fitted(self._frame, image_bgr.shape)
        self._enhanced = self._fitted(self._enhanced, image_bgr.shape)
        self._frame.upload(image_bgr)
        self._seen = self._frame

    def set_correction(self, correction: Floats) -> None:
        self._correction.upload(correction)
        self._engines["apply"].enqueue(
            frame_bgr=self._frame, correction=self._correction, enhanced_bgr=self._enhanced
        )
        self._seen = self._enhanced

    def find_candidates(self, letterbox: Letterbox, min_score: float) -> Floats:
        self._placement.upload(np.array([*letterbox.content_wh, letterbox.transposed]))
        self._engines["detect"].enqueue(
            frame_bgr=self._seen, placement=self._placement, candidates=self._candidates
        )
        return self._candidates.download()

    def enhanced_bgr(self) -> Pixels:
        return self._enhanced.download()

    def close(self) -> None:
        buffers = {each for each in vars(self).values() if isinstance(each, Buffer)}
        self.gpu.close(*self._engines.values(), *buffers)
