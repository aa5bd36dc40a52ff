"""All the measures of one image."""

from contextlib import suppress

from uw_perception.common.arrays import Pixels
from uw_perception.errors import FrameError
from uw_perception.evaluation import metrics

EXACT_MATCH_DB = 100.0


def measure_quality(image_bgr: Pixels, reference_bgr: Pixels | None) -> dict[str, float]:
    row = {"uciqe": metrics.uciqe(image_bgr)}
    if reference_bgr is not None:
        row["mse"] = metrics.mse(reference_bgr, image_bgr)
        row["psnr"] = min(metrics.psnr_of_mse(row["mse"]), EXACT_MATCH_DB)
    # The rest need a window or a block, which a tiny frame does not hold.
    with suppress(FrameError):
        parts = metrics.uiqm_parts(image_bgr)
        row |= {"uiqm": parts.uiqm, **parts._asdict()}
        if reference_bgr is not None:
            row["ssim"] = metrics.ssim(reference_bgr, image_bgr)
            row["pcqi"] = metrics.pcqi(reference_bgr, image_bgr)
    return row
