import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.dives import Flight, simulated_ground
from support.simulated_runs import false_tracks, flicker_ratio, survey

from uw_perception.detect.detections import Detections
from uw_perception.frames.health import sight_fault
from uw_perception.stream import Stream

BLANK_BGR = np.zeros((360, 640, 3), np.uint8)


def boxes(*corners_xy, label="a"):
    low = np.reshape(corners_xy, (-1, 2)).astype(np.float32)
    return Detections(np.hstack([low, low + 30]), np.full(len(low), 0.8), [label] * len(low))


def test_an_id_comes_with_the_fourth_sighting_and_survives_a_gap_and_a_wrong_class():
    stream, ids = Stream(), []
    for i in [*range(10), *range(20, 23)]:
        found = boxes((8 * i, 100), label="b" if i in (0, 21) else "a")
        ids += stream.track(found, BLANK_BGR, i / 10).track_ids.tolist()
    assert ids == [0] * 3 + [1] * 10
    assert stream.counts == {"a": 1}


def test_a_jump_in_time_ends_tracks_but_keeps_the_count_and_reuses_no_id():
    stream = Stream()
    ids = [stream.track(boxes((9, 9)), BLANK_BGR, i % 5 / 10).track_ids[0] for i in range(10)]
    assert ids == [0, 0, 0, 1, 1, 0, 0, 0, 2, 2]
    assert stream.counts == {"a": 2}


STAMPS = {
    "repeated": lambda i: 1000 + (i - (i % 12 == 11)) / 30,
    "in tenths": lambda i: 1000 + i // 3 / 10,
    "in seconds": lambda i: 1000 + (i + 29) // 30,
    "all zero": lambda i: 0.0,
    "some zero": lambda i: (1000 + i / 30) * (i % 20 < 15),
    "swapped": lambda i: 1000 + (i ^ 1) / 30,
    "swapped far": lambda i: 1000 + {20: 28, 28: 20}.get(i, i) / 30,
    "wild": lambda i: 1000 + i / 30 + {20: 1e6, 40: -500}.get(i, 0),
}


@pytest.mark.parametrize("stamp_s", STAMPS.values(), ids=STAMPS)
def test_faulty_stamps_give_the_clean_count(stamp_s):
    stream = Stream()
    for i in range(90):
        stray = [(20 * (7 * i % 30), 300)] if i % 5 == 2 else []
        found = stream.track(boxes((3 * i, 20), (500 - 2 * i, 150), *stray), BLANK_BGR, stamp_s(i))
    assert found.track_ids.tolist() == [1, 2]
    assert stream.counts == {"a": 2}


@pytest.fixture(scope="module")
def ground():
    return simulated_ground(seed=3, tiles=2)


def fly(flight, stream, overlay=lambda image_bgr: image_bgr):
    for time_s in flight.times_s:
        stream.track(flight.truth(time_s)[0], overlay(flight.image_bgr(time_s)), time_s)
    return sum(stream.counts.values())


@pytest.mark.parametrize("rate_hz", [10, 2, 1, 0.4, 0.2])
def test_each_animal_counts_once_at_any_rate(ground, rate_hz):
    flight, stream = Flight(ground, rate_hz, (480, 270), 2.0, 0.35, wobble=0.5), Stream()
    assert fly(flight, stream) == pytest.approx(len(flight.animals_seen()), abs=1)
    assert stream.count_caveat is None


def test_burnt_in_text_does_not_hold_slow_frames_still(ground):
    def with_text(image_bgr):
        for y in (25, 55, 345):
            cv2.putText(image_bgr, "12:16:08  2575 m  HD 312", (9, y), 0, 1, (255, 255, 255), 2)
        return image_bgr

    flight = Flight(ground, 0.5, altitude_m=2.0)
    assert fly(flight, Stream(), with_text) == len(flight.animals_seen())


@pytest.mark.parametrize("rate_hz", [0.2, 0.02])
def test_without_overlap_each_detection_counts_and_the_count_says_so(ground, rate_hz):
    flight, stream = Flight(ground, rate_hz, speed_m_per_s=1.5 * rate_hz), Stream()
    assert fly(flight, stream) == sum(len(flight.truth(t)[0]) for t in flight.times_s) > 5
    assert "its own animal" in stream.count_caveat


def test_slow_frames_of_open_water_keep_an_object_that_stays():
    stream = Stream()
    ids = [stream.track(boxes((9 * i, 99)), BLANK_BGR, i / 2).track_ids[0] for i in range(5)]
    assert ids == [0, 1, 1, 1, 1]


def test_an_object_with_two_classes_at_once_or_a_long_gap_counts_once():
    stream = Stream()
    twins = replace(boxes((99, 99), (100, 99)), labels=["a", "b"])
    for i in range(50):
        stream.track(boxes() if 5 < i < 40 else twins, BLANK_BGR, i / 10)
    assert stream.counts == {"a": 1}


def test_each_object_is_announced_once_and_again_after_a_reset():
    stream, announced = Stream(ids=itertools.count(501)), []
    for i in range(20):
        if i == 10:
            stream.reset()
        stream.track(boxes((9, 9)), BLANK_BGR, i / 10)
        announced += stream.confirmed
    assert announced == [(number, "a", 0.8, [9, 9, 39, 39]) for number in (501, 502)]
    assert stream.counts == {"a": 1}


def test_ids_survive_a_jolt_of_several_box_widths(camera):
    scene_bgr, stream = camera.view(0).image_bgr, Stream()
    for i, shift in enumerate([0] * 5 + [90, 0, -70]):
        found = boxes((200 + shift, 100), (290 + shift, 100))
        tracked = stream.track(found, np.roll(scene_bgr, shift, 1), i / 10)
        assert tracked.track_ids.tolist() == ([1, 2] if i >= 3 else [0, 0])


def test_a_survey_with_a_poor_detector():
    count, animals, errors = survey(seed=7, seconds=25)
    assert count == pytest.approx(animals, rel=0.05)
    assert errors.mean() < 0.03


def test_marine_snow_makes_no_tracks(pipeline):
    assert false_tracks(pipeline, seed=3, seconds=4) == 0


def test_a_mask_hides_the_vehicles_own_parts(pipeline, camera):
    def centres_x(stream):
        found = pipeline.process(camera.view(0).image_bgr, stream=stream).detections
        return found.boxes_xyxy[:, ::2].mean(1).tolist()

    right_half_bgr = np.uint8([[[0] * 3] * 50 + [[255] * 3] * 50])
    everything, shown = centres_x(None), centres_x(Stream(right_half_bgr))
    assert shown == [x for x in everything if x > 320]
    assert 0 < len(shown) < len(everything)


@pytest.mark.parametrize("change", ["lamps", "pan"])
def test_the_correction_settles_within_a_second(pipeline, camera, change):
    after_bgr, stream = camera.view(0).image_bgr, Stream()
    before_bgr = (
        after_bgr // 5 if change == "lamps" else np.uint8(camera.view(5).image_bgr * (1, 0.7, 0.4))
    )
    for i in range(20):
        result = pipeline.process(
            before_bgr if i < 5 else after_bgr, i / 15, stream=stream, want_detections=False
        )
    # Each pixel, so that a trail of the old scene would show.
    gaps = np.abs(result.enhanced_bgr.astype(int) - pipeline.process(after_bgr).enhanced_bgr)
    assert gaps.mean() < 3
    assert np.percentile(gaps, 99.9) < 10


def test_real_video_flickers_no_more_than_with_a_fixed_correction(pipeline, data):
    assert flicker_ratio(pipeline, str(data / "video/reef_720p.mp4")) < 1.1


def test_dark_and_turbid_frames_are_known(camera):
    scene_bgr, noise = (
        camera.view(0).image_bgr,
        np.random.default_rng(0).normal(0, 3, (360, 640, 3)),
    )
    assert sight_fault(scene_bgr) is None
    assert "dark" in sight_fault(scene_bgr // 12)
    murky_bgr = np.uint8(scene_bgr * 0.05 + (90, 120, 40) + noise)
    assert "turbid" in sight_fault(murky_bgr)
    murky_bgr[260:], clear = scene_bgr[260:], np.ones((360, 640), np.float32)
    clear[260:] = 0
    assert sight_fault(murky_bgr) is None
    assert "turbid" in sight_fault(murky_bgr, clear)
