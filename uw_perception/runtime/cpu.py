"""The CPU back end: OpenVINO for the networks, and our own kernel for the correction."""

import platform

from uw_perception.common.arrays import Floats, Pixels
from uw_perception.detect.detections import score_logits
from uw_perception.detect.letterbox import Letterbox
from uw_perception.enhance.kernel import CorrectionKernel
from uw_perception.errors import ModelError
from uw_perception.runtime.backend import DetectorGraph
from uw_perception.runtime.models import CPU_GRAPH, INT8_GRAPH, PICTURE_GRAPH, SSD_OUTPUT, Model
from uw_perception.runtime.openvino_graph import OpenVinoGraph
from uw_perception.runtime.yolo import YoloModel


class CpuBackend:
    name = "cpu"

    def __init__(
        self,
        enhancer: Model | None,
        detector: Model | None,
        threads: int = 0,
        *,
        exact: bool = False,
    ) -> None:
        """If `exact`, everything runs in float32."""
        if enhancer and enhancer.card.redraws:
            self._enhancer = OpenVinoGraph(
                enhancer.read(PICTURE_GRAPH), allow_bf16=not exact, threads=threads
            )
        self._detector = detector
        if detector:
            self._graph = self._open_detector(detector, threads, exact)
        self._kernel = CorrectionKernel(threads)
        self._correction: Floats | None = None
        self._enhanced_bgr: Pixels | None = None

    def _open_detector(self, detector: Model, threads: int, exact: bool) -> DetectorGraph:
        if isinstance(detector, YoloModel):
            # Its graph holds pixel coordinates, which bf16 would round to 4 pixels.
            return OpenVinoGraph(detector.graph(), threads=threads)
        # On ARM, OpenVINO only simulates INT8.
        in_int8 = (
            not exact and INT8_GRAPH in detector.card.sha256 and platform.machine() == "x86_64"
        )
        graph = OpenVinoGraph(
            detector.read(INT8_GRAPH if in_int8 else CPU_GRAPH),
            allow_bf16=not (exact or in_int8),
            threads=threads,
        )
        height, width = graph.input.shape[:2]
        if detector.card.input_wh != [width, height] or SSD_OUTPUT not in graph.output_names:
            raise ModelError(
                f"The graphs in {detector.folder} do not fit the card's 'input_wh' or this "
                f"version; run `uw export {detector.folder} --calibrate FOOTAGE`."
            )
        return graph

    def redraw(self, picture: Pixels) -> Pixels:
        return self._enhancer.run_on(picture)

    def set_frame(self, image_bgr: Pixels) -> None:
        self._frame_bgr = image_bgr
        self._correction = self._enhanced_bgr = None

    def set_correction(self, correction: Floats) -> None:
        self._correction = correction

    def find_candidates(self, letterbox: Letterbox, min_score: float) -> Floats:
        if self._correction is None:
            scaled_bgr = letterbox.scale(self._frame_bgr)
        elif self._enhanced_bgr is not None and letterbox.picks_pixels:
            # Picking pixels and correcting them give the same in either order.
            scaled_bgr = letterbox.scale(self._enhanced_bgr)
        else:
            scaled_bgr = self._kernel.apply(letterbox.scale(self._frame_bgr), self._correction)
        if isinstance(self._detector, YoloModel):
            return self._detector.find(self._graph, scaled_bgr, min_score)
        letterbox.paste(scaled_bgr, self._graph.input)
        return score_logits(self._graph.run(), min_score)

    def enhanced_bgr(self) -> Pixels:
        assert self._correction is not None
        self._enhanced_bgr = self._kernel.apply(self._frame_bgr, self._correction)
        return self._enhanced_bgr

    def close(self) -> None:
        self._kernel.close()
