import cv2
import numpy as np
import pytest

from uw_perception.frames.images import list_images, read_image_bgr


def open_water(colour_bgr):
    light = np.linspace(1.15, 0.85, 360)[:, None, None]
    noise = np.random.default_rng(0).normal(0, 2, (360, 640, 3))
    return (light * colour_bgr + noise).clip(0, 255).astype(np.uint8)


def noise_level(image_bgr):
    return np.diff(image_bgr.astype(float), axis=1).std()


@pytest.mark.parametrize("colour_bgr", [(170, 90, 0), (200, 150, 10), (90, 130, 5), (30, 12, 2)])
def test_open_water_gets_no_red_cast_no_more_noise_and_no_objects(pipeline, colour_bgr):
    image_bgr = open_water(colour_bgr)
    result = pipeline.process(image_bgr)
    assert result.enhanced_bgr[..., 2].mean() < colour_bgr[2] + 12
    assert noise_level(result.enhanced_bgr) < 1.3 * noise_level(image_bgr)
    assert not len(result.detections)


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_frame_stays_blank(pipeline, level):
    result = pipeline.process(np.full((360, 640, 3), level, np.uint8))
    assert np.abs(result.enhanced_bgr.astype(int) - level).max() <= 8
    assert not len(result.detections)


def test_a_red_filter_is_not_made_redder(pipeline, camera):
    filtered_bgr = (camera.view(0).image_bgr * (0.6, 0.65, 1) + (0, 0, 90)).astype(np.uint8)
    before, after = (
        np.subtract(*image.mean((0, 1))[[2, 1]])
        for image in (filtered_bgr, pipeline.process(filtered_bgr).enhanced_bgr)
    )
    assert -15 < after <= before


@pytest.mark.parametrize("folder", ["uieb/val/reference", "aquarium/images/val"])
def test_good_pictures_change_less_than_murky_ones(pipeline, data, folder):
    def change(name):
        images = map(read_image_bgr, list_images(data / name)[:40])
        return np.median([cv2.absdiff(i, pipeline.process(i).enhanced_bgr).mean() for i in images])

    assert change(folder) < 0.6 * change("uieb/val/raw")


def stream_levels(pipeline, frames_bgr):
    """The brightness of the lowest rows of a noisy camera's enhanced frames, at 30 Hz."""
    rng, levels = np.random.default_rng(0), []
    for index, frame_bgr in enumerate(frames_bgr):
        noisy_bgr = cv2.convertScaleAbs(frame_bgr + rng.uniform(-3, 3, frame_bgr.shape))
        result = pipeline.process(noisy_bgr, index / 30, want_detections=False)
        levels.append(result.enhanced_bgr[-60:].mean())
    return np.array(levels)


def test_drifting_light_does_not_flicker(pipeline, camera):
    frames = (camera.view(0).image_bgr * gain for gain in np.linspace(1, 0.8, 60))
    assert np.abs(np.diff(stream_levels(pipeline, frames), 2)).max() < 0.5


def test_a_passing_fish_does_not_pump_the_background(pipeline, camera):
    frames = [
        cv2.ellipse(camera.view(0).image_bgr, (x, 110), (90, 40), 0, 0, 360, (235, 235, 220), -1)
        for x in range(-150, 800, 30)
    ]
    assert np.ptp(stream_levels(pipeline, frames)) < 3
