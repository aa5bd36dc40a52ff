import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from uw_perception.errors import FrameError
from uw_perception.evaluation.metrics import pcqi, psnr, ssim, uciqe, uiqm, uiqm_parts


def flat(colour_bgr, height=10, width=10):
    return np.full((height, width, 3), colour_bgr, np.uint8)


@given(st.integers(11, 160), st.integers(11, 60), st.integers(1, 120), st.integers(0, 250))
def test_psnr_and_ssim_agree_with_scikit_image(height, width, noise, floor):
    rng = np.random.default_rng(noise)
    reference = rng.integers(floor, 256, (height, width, 3), np.uint8)
    image = (reference + rng.integers(-noise, noise + 1, reference.shape)).clip(0, 255)
    image = image.astype(np.uint8)
    assert psnr(reference, image) == pytest.approx(peak_signal_noise_ratio(reference, image))
    expected = structural_similarity(
        reference, image, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert ssim(reference[::-1], image[::-1]) == pytest.approx(expected, abs=2e-4)


def test_pcqi_worked_by_hand():
    assert pcqi(flat(100, 11, 11), flat(164, 11, 11)) == pytest.approx(math.exp(-64 / 256))
    # One window, with one raised pixel at its centre, which has this much of the weight.
    w = 1 / sum(math.exp(-(i**2) / 4.5) for i in range(-5, 6)) ** 2
    reference, image = flat(100, 11, 11), flat(100, 11, 11)
    reference[5, 5], image[5, 5] = 120, 140
    variance = w * (1 - w) * 20**2
    contrast = 4 / math.pi * math.atan((2 * variance + 3) / (variance + 3))
    assert pcqi(reference, image) == pytest.approx(contrast * math.exp(-20 * w / 256))
    assert pcqi(reference, image) > pcqi(image, image) == pytest.approx(1)


def test_uicm_worked_by_hand():
    # R - G is -120 and (R + G) / 2 - B is -50, except in the five pixels that trimming drops.
    image = flat((190, 200, 80))
    assert uiqm_parts(image) == pytest.approx((-0.0268 * 130, 0, _entropy(200, 80)))
    image[0, :5] = (140, 200, 80)
    assert uiqm_parts(image).uicm == pytest.approx(-0.0268 * 130 + 0.1586 * math.sqrt(0.05 * 50**2))


def _entropy(high, low):
    michelson = (high - low) / (high + low)
    return -michelson * math.log(michelson)


def test_uiqm_worked_by_hand():
    # Blue alone is a ramp of 10 to 100. Sobel gives 80 inside and 40 at both ends, so the
    # weighted edges run from 10 × 40 to 90 × 80.
    image = flat((0, 50, 50))
    image[..., 0] = np.arange(10, 101, 10)
    uicm = -0.0268 * 5 + 0.1586 * math.sqrt(825)
    uism = 0.114 * 2 * math.log(18)
    uiconm = _entropy(100, 10)
    assert uiqm_parts(image) == pytest.approx((uicm, uism, uiconm))
    assert uiqm(image) == pytest.approx(0.0282 * uicm + 0.2953 * uism + 3.5753 * uiconm)


def test_uciqe_worked_by_hand():
    # In 8-bit Lab, black is (0, 128, 128), and sRGB red (53.2, 80.1, 67.2) is (136, 208, 195).
    image = np.vstack([flat(0), flat((0, 0, 255))])
    black, red = math.hypot(128, 128), math.hypot(208, 195)
    mean = (black + red) / 2
    spread = math.sqrt(((mean / black) ** 2 - (mean / red) ** 2) / 2)
    saturation = (1 + red / math.hypot(red, 136)) / 2
    assert uciqe(image) == pytest.approx(0.4680 * spread + 0.2745 * 136 / 255 + 0.2576 * saturation)


@pytest.mark.parametrize("level", [0, 255])
def test_blank_images_give_numbers(level):
    image = flat(level, 23, 31)
    assert (uiqm(image), psnr(image, image)) == (0, math.inf)
    assert ssim(image, image) == pytest.approx(1)
    assert 0 < uciqe(image) < 0.3


@pytest.mark.parametrize(
    ("image", "cause"),
    [(flat(0, 12, 11), "reference is 10×10"), (flat(0), "11 pixels"), (flat(0) / 1, "uint8")],
)
def test_unfit_images_are_named(image, cause):
    with pytest.raises(FrameError, match=cause):
        ssim(flat(0), image)
