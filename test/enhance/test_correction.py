import math
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import ROOT

from uw_perception.enhance.correction import MAP_SIDE
from uw_perception.enhance.kernel import CorrectionKernel
from uw_perception.enhance.summary import FIXED_SHARES, QUANTILE_COUNT, summarise
from uw_perception.stream import Stream

KERNEL = CorrectionKernel()
IDENTITY = np.eye(3)


def correction(matrix=IDENTITY, curve=(0, 0, 0), gain=1.0, offset=0.0):
    maps = [np.broadcast_to(m, (3, MAP_SIDE, MAP_SIDE)).ravel() for m in (gain, offset)]
    return np.concatenate([np.ravel(matrix), curve * 3, *maps]).astype(np.float32)


@given(st.integers(1, 70), st.integers(1, 70))
def test_the_neutral_correction_changes_nothing(width, height):
    image_bgr = np.random.default_rng(width).integers(0, 256, (height, width, 3), np.uint8)
    assert np.array_equal(KERNEL.apply(image_bgr, correction()), image_bgr)
    assert image_bgr.flags.writeable


@pytest.mark.parametrize(
    ("parts", "expected_bgr"),
    [
        ({"matrix": [[0, 1, 0], [0, 0, 1], [1, 0, 0]]}, (102, 204, 51)),
        ({"gain": 2.0, "offset": -0.6}, (0, 51, 255)),
        # 0.2 + 0.2 × 0.8 = 0.36; 0.4 + 0.4 × 0.6 = 0.64; 0.8 + 0.8 × 0.2 = 0.96
        ({"curve": (1, 0, 0)}, (92, 163, 245)),
    ],
)
def test_values_worked_by_hand(parts, expected_bgr):
    image_bgr = np.full((1080, 1920, 3), (51, 102, 204), np.uint8)
    assert (KERNEL.apply(image_bgr, correction(**parts)) == expected_bgr).all()


def test_a_torn_compiler_cache_does_not_stop_the_vehicle(tmp_path):
    def start():
        program = (
            "import numpy, uw_perception.enhance.classical.filters as f;"
            "print(f.fill_holes(1 - numpy.eye(3))[1, 1])"
        )
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.run(
            [sys.executable, "-c", program],
            cwd=ROOT,
            env=environment,
            capture_output=True,
            text=True,
        )

    assert not start().stderr
    for path in tmp_path.rglob("*.nb?"):
        path.write_bytes(b"")
    again = start()
    assert again.stdout == "1.0\n"
    assert "cache cannot be used" in again.stderr


def grey(level, side=4):
    return np.full((side, side, 3), level, np.uint8)


@pytest.mark.parametrize("steps", [1, 10])
def test_a_still_view_holds_its_correction_at_any_frame_rate(steps):
    stream = Stream()
    stream.smooth(np.zeros(1), grey(50), 0.0)
    for step in range(1, steps + 1):
        value = stream.smooth(np.ones(1), grey(50), step / steps)
    assert value[0] == pytest.approx(1 - math.exp(-1 / 30))


@pytest.mark.parametrize(("stamp_s", "side"), [(9.0, 4), (60.0, 4), (10.1, 8)])
def test_smoothing_starts_afresh_after_a_jump_a_gap_or_a_new_size(stamp_s, side):
    stream = Stream()
    stream.smooth(np.zeros(1), grey(50), 10.0)
    assert stream.smooth(np.ones(1), grey(50, side), stamp_s)[0] == 1


def test_the_summary_holds_cell_means_and_the_frames_quantiles():
    levels = np.arange(256, dtype=np.uint8)[None, :, None]
    image_bgr = np.broadcast_to(levels // np.uint8((1, 1, 4)), (300, 256, 3))
    blue, _, red = 255 * summarise(image_bgr)
    # The odd columns are sampled, so the first cell has levels 1 and 3.
    assert blue[:3] == pytest.approx([2, 6, 10])
    assert blue[-len(FIXED_SHARES) :] == pytest.approx(np.multiply(FIXED_SHARES, 256), abs=1.1)
    # Red is a quarter as strong, so four times as much is cut from it: 2% of 64 levels.
    assert red[-QUANTILE_COUNT:][:2] == pytest.approx([0.8, 62.2], abs=0.1)
