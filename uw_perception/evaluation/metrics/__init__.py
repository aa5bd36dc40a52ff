"""Measures of image quality. Images are uint8 BGR; `VARIANTS` says which form of each this is."""

from uw_perception.evaluation.metrics.full_reference import mse, pcqi, psnr, psnr_of_mse, ssim
from uw_perception.evaluation.metrics.no_reference import UiqmParts, uciqe, uiqm, uiqm_parts

__all__ = [
    "VARIANTS", "UiqmParts", "mse", "pcqi", "psnr", "psnr_of_mse", "ssim", "uciqe", "uiqm",
    "uiqm_parts",
]  # fmt: skip

VARIANTS = {
    "mse": "RGB, 0-255, at the frame's own size",
    "psnr": "RGB, mean of each image's PSNR; an exact match counts as 100 dB",
    "psnr_pooled": "RGB, PSNR of the mean MSE, as in the UIEB paper",
    "ssim": "11×11 Gaussian window (sigma 1.5), mean of R, G and B, valid positions",
    "pcqi": "BT.601 grey, 11×11 Gaussian window (sigma 1.5), C = 3, against the reference",
    "uiqm": "0-255 RGB at the frame's own size, 10×10 blocks, no PLIP; typically 1 to 3.5",
    "uicm": "UIQM's colourfulness: means trimmed by 10% at each end, variance of all pixels",
    "uism": "UIQM's sharpness: Sobel magnitude times the channel, luma weights",
    "uiconm": "UIQM's contrast: block extremes over all three channels",
    "uciqe": "the 0.6 scale of the UIEB paper: 8-bit Lab over 255, with a and b left offset",
}
