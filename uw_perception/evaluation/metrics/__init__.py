"""Measures of images, which are uint8 BGR, and of streams; and their confidence intervals."""

from uw_perception.evaluation.metrics.full_reference import mse, pcqi, psnr, psnr_of_mse, ssim
from uw_perception.evaluation.metrics.no_reference import UiqmParts, uciqe, uiqm, uiqm_parts

__all__ = ["UiqmParts", "mse", "pcqi", "psnr", "psnr_of_mse", "ssim", "uciqe", "uiqm", "uiqm_parts"]
