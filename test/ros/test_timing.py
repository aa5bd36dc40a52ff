"""What follows a camera's rate, on a clock of the test's own."""

import numpy as np
import pytest

from uw_perception.ros import camera_stats
from uw_perception.ros.video_preview import VideoPreview


@pytest.mark.parametrize(
    ("intervals_s", "limit_s"),
    [
        ([], 15),
        ([1 / 30] * 9, 3),
        ([5], 15),
        ([2.5] * 9, 7.5),
        ([1 / 30] * 5 + [60] + [1 / 30], 3),  # an outage
        ([0.1, 0.1, 4] * 3, 12),  # bursts
        ([1 / 30] * 9 + [10, 10], 30),  # a new rate
    ],
)
def test_the_limit_of_silence_follows_the_camera(monkeypatch, intervals_s, limit_s):
    class Clock:
        now_s = 0.0

        def monotonic(self):
            return self.now_s

    monkeypatch.setattr(camera_stats, "time", clock := Clock())
    stats = camera_stats.CameraStats()
    for interval_s in [1, *intervals_s]:
        clock.now_s += interval_s
        stats.add_received()
    clock.now_s += limit_s - 0.1
    assert not stats.is_silent(has_publisher=True)
    assert stats.is_silent(has_publisher=False) == (limit_s > 3)
    clock.now_s += 0.2
    assert stats.is_silent(has_publisher=True)


@pytest.mark.parametrize(("rate_hz", "max_rate_hz"), [(10, 10), (60, 0), (5, 100)])
def test_the_h264_preview_keeps_to_its_bit_rate(rate_hz, max_rate_hz):
    rng, preview, bit_rate = np.random.default_rng(0), VideoPreview(), 200_000
    texture_bgr = rng.integers(0, 200, (96, 160, 3), np.uint8)
    sizes = []
    for index in range(20 + 4 * rate_hz):
        image_bgr = texture_bgr + rng.integers(0, 55, texture_bgr.shape, np.uint8)
        sizes.append(len(preview.encode(image_bgr, index / rate_hz, bit_rate, max_rate_hz, 1)))
    assert 0.7 < 8 * sum(sizes[20:]) / 4 / bit_rate < 1.15
