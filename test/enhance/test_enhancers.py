import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import uw

from uw_perception import Pipeline
from uw_perception.enhance import classical
from uw_perception.enhance.classical import filters, levels, recovery
from uw_perception.enhance.upsampling import apply_within
from uw_perception.enhance.waternet_inputs import waternet_inputs
from uw_perception.errors import FrameError, ModelError
from uw_perception.runtime.enhancers import open_enhancer

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
NOISE_BGR = np.random.default_rng(0).integers(0, 256, (37, 51, 3), np.uint8)


@pytest.mark.parametrize("name", [*classical.NAMES, "waternet"])
def test_every_method_answers_odd_frames(name):
    flat = [np.full((37, 51, 3), colour, np.uint8) for colour in (0, 255, (200, 90, 10))]
    thin = [NOISE_BGR[:1, :1], NOISE_BGR[:1], NOISE_BGR[:, :1], NOISE_BGR[:2, :3]]
    with Pipeline(name, None, "cpu") as pipeline:
        for image_bgr in (*flat, NOISE_BGR * np.uint8((1, 1, 0)), *thin):
            before = image_bgr.copy()
            enhanced_bgr = pipeline.process(image_bgr).enhanced_bgr
            assert (enhanced_bgr.shape, enhanced_bgr.dtype) == (image_bgr.shape, np.uint8)
            assert np.array_equal(image_bgr, before)
            assert not np.shares_memory(image_bgr, enhanced_bgr)


@given(
    st.sampled_from(classical.NAMES), st.integers(2, 40), st.integers(1, 40), st.integers(1, 255)
)
def test_any_size_and_brightness_gives_no_invalid_number(name, width, height, brightest):
    image_bgr = np.random.default_rng(width).integers(
        0, brightest + 1, (height, width, 3), np.uint8
    )
    assert open_enhancer(name).enhance(image_bgr).shape == image_bgr.shape


@pytest.mark.parametrize("name", [*classical.NAMES, "waternet"])
def test_every_method_raises_the_contrast_of_haze(name, camera):
    clear_bgr = cv2.resize(camera.view(0).image_bgr, (160, 90))
    hazy_bgr = cv2.convertScaleAbs(clear_bgr, alpha=0.4, beta=70)
    enhanced_bgr = Pipeline(name, None, "cpu").process(hazy_bgr).enhanced_bgr
    before, after = (cv2.cvtColor(i, cv2.COLOR_BGR2GRAY).ravel() for i in (hazy_bgr, enhanced_bgr))
    assert after.std() > 1.2 * before.std()
    assert np.corrcoef(before, after)[0, 1] > 0.5


@pytest.mark.parametrize("name", ["dcp", "udcp"])
def test_the_dark_channel_undoes_haze_that_fits_its_prior(name):
    clear_bgr = np.random.default_rng(0).integers(0, 2, (300, 400, 3)) * 200.0
    hazy_bgr = 0.5 * clear_bgr + 0.5 * 220
    hazy_bgr[:20, :20] = 220
    restored_bgr = open_enhancer(name).enhance(hazy_bgr.astype(np.uint8))
    assert np.abs(restored_bgr - clear_bgr)[150:, 150:].max() < 12


def test_red_channel_brings_back_red():
    blue_water_bgr = (NOISE_BGR * (0.4, 0.4, 0.1) + (120, 90, 5)).astype(np.uint8)
    restored_bgr = open_enhancer("red-channel").enhance(blue_water_bgr)
    assert np.ptp(restored_bgr.mean((0, 1))) < 0.5 * np.ptp(blue_water_bgr.mean((0, 1)))


def test_shared_parts_worked_by_hand():
    seen = np.float32([[[0.6, 0.5, 0.3]]])
    restored = recovery.recover(seen, np.float32([0.8, 0.5, 0.2]), np.float32([[0.5]]))
    assert restored.ravel() == pytest.approx([0.4, 0.5, 0.4])
    # The right-hand hollow drains over the 3 at the border; the left one is walled in by 9s.
    plane = np.float32([[9, 9, 9, 9, 9], [9, 1, 9, 2, 3], [9, 9, 9, 9, 9]])
    assert filters.fill_holes(plane)[1].tolist() == [9, 9, 9, 3, 3]
    step = np.float32([[0] * 9 + [1] * 9] * 18)
    assert filters.guided_filter(step, 0.2 + step / 2, 5, 1e-6) == pytest.approx(
        0.2 + step / 2, abs=1e-3
    )
    two_levels = np.uint8([[10, 200]])
    assert levels.match_histogram(two_levels, np.ones(256)).tolist() == [[63, 191]]


def test_waternet_inputs_worked_by_hand():
    ramp = np.arange(200, dtype=np.uint8).reshape(10, 20, 1).repeat(3, 2)
    raw, balanced, _, brightened = np.dsplit(waternet_inputs(ramp), 4)
    assert np.array_equal(raw, ramp)
    # Half a percent is cut from each end, and 255 × (64 / 255) ^ 0.7 is 96.9.
    assert balanced.reshape(-1, 3)[[0, 99, 199], 0] == pytest.approx([0, 127, 255], abs=1)
    assert brightened.reshape(-1, 3)[64, 0] == 97


def test_a_large_frame_is_enhanced_small_and_keeps_its_detail(camera):
    image_bgr, shapes = cv2.resize(camera.view(0).image_bgr, (2160, 3840)) // 2, []

    def enhance(small_bgr):
        shapes.append(small_bgr.shape)
        return cv2.convertScaleAbs(small_bgr, alpha=1.5, beta=10)

    enhanced_bgr = apply_within(image_bgr, enhance, (640, 480))
    assert shapes == [(640, 360, 3)]
    assert cv2.absdiff(enhanced_bgr, enhance(image_bgr)).mean() < 0.6


@pytest.fixture
def plugins(tmp_path, monkeypatch):
    (tmp_path / "their_package.py").write_text(
        "def invert(image_bgr):\n    image_bgr[:] = 255 - image_bgr\n    return image_bgr\n"
        "def halve(image_bgr):\n    return image_bgr / 2\n"
    )
    (info := tmp_path / "their_package-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: their_package\nVersion: 1\n")
    rows = [f"{name} = their_package:{name}" for name in ("invert", "halve", "absent")]
    (info / "entry_points.txt").write_text("\n".join(["[uw_perception.enhancers]", *rows]))
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("their_package", None)


def test_another_package_adds_an_enhancer(plugins):
    image_bgr = NOISE_BGR.copy()
    assert np.array_equal(Pipeline("invert", None).process(image_bgr).enhanced_bgr, 255 - NOISE_BGR)
    assert np.array_equal(image_bgr, NOISE_BGR)
    with pytest.raises(FrameError, match="'halve' must return uint8"):
        Pipeline("halve", None).process(image_bgr)
    with pytest.raises(ModelError, match="'absent' cannot be loaded"):
        Pipeline("absent", None)
    with pytest.raises(ModelError, match=r"one of: default, waternet, fusion, .* invert, none"):
        Pipeline("typo", None)


def test_the_detector_sees_a_methods_picture(tmp_path, camera):
    image_bgr = camera.view(0).image_bgr
    result = Pipeline("clahe").process(image_bgr)
    assert result.detections.rows() == Pipeline(None).process(result.enhanced_bgr).detections.rows()
    cv2.imwrite(str(tmp_path / "a.png"), image_bgr)
    assert uw("run", tmp_path / "a.png", "--enhancer", "clahe", "--out", tmp_path / "out") == 0
    assert np.array_equal(cv2.imread(str(tmp_path / "out/enhanced/a.png")), result.enhanced_bgr)
