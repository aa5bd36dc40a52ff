import json
import math
import shutil
import subprocess
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.commands import uw
from support.dives import (
    IMAGE_TOPIC,
    SEABED_Z_M,
    TOPICS,
    Flight,
    answering,
    position_errors_m,
    read_survey,
    simulated_ground,
    to_degrees,
    true_boxes,
    write_flight,
)

from uw_perception.detect.detections import Detections


def assert_true(summary, rows, flight):
    assert len(rows) == summary["count"] == len(flight.animals_seen())
    assert summary["area_m2"] == pytest.approx(flight.area_m2(), rel=0.02)
    assert np.median(position_errors_m(rows, flight)) < 0.005


@pytest.fixture(scope="module")
def bag(tmp_path_factory, flight):
    return write_flight(tmp_path_factory.mktemp("dive") / "dive", flight)


def test_each_animal_is_listed_once_with_its_place_size_and_picture(survey, flight, bag, tmp_path):
    summary, rows = survey([flight], bag)
    assert_true(summary, rows, flight)
    assert summary["notes"] == []
    ground, size_errors = flight.ground, []
    for row in rows:
        x_m, y_m, z_m, size_m = (float(row[f"{name}_m"]) for name in ("x", "y", "z", "size"))
        index = np.linalg.norm(ground.centres_m - (x_m, y_m), axis=1).argmin()
        assert (row["label"], z_m) == (ground.labels[index], pytest.approx(SEABED_Z_M, abs=0.005))
        true_m = np.ptp(ground.outlines_px[index], axis=0).max() / ground.px_per_m
        size_errors.append(abs(size_m / true_m - 1))
        assert abs(size_m - true_m) < 3 * float(row["size_sd_m"])
        place_deg = [float(row["latitude"]), float(row["longitude"])]
        assert place_deg == pytest.approx(to_degrees((x_m, y_m)), abs=1e-7)
        assert cv2.imread(str(tmp_path / "out" / row["thumbnail"])).shape == (128, 128, 3)
    assert np.median(size_errors) < 0.05
    for name, totals in summary["classes"].items():
        count = sum(ground.labels[index] == name for index in flight.animals_seen())
        most = max(flight.truth(time_s)[0].labels.count(name) for time_s in flight.times_s)
        assert (totals["count"], totals["max_n"]) == (count, most)
        assert totals["density_per_m2"] == pytest.approx(count / summary["area_m2"], rel=1e-3)
    sightings = read_survey(tmp_path / "out", "sightings.csv")[1]
    assert len(sightings) == sum(int(row["sightings"]) for row in rows)


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="needs GDAL's ogrinfo")
def test_gdal_reads_the_geojson(survey, flight, bag, tmp_path):
    _, rows = survey([flight], bag)
    command = ["ogrinfo", "-al", "-so", tmp_path / "out" / "objects.geojson"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for line in (f"Feature Count: {len(rows)}", "Geometry: Point", "size_m: Real", "Extent: (10.5"):
        assert line in report


@pytest.mark.parametrize(("rate_hz", "drift_m"), [(8, 0.04), (0.4, 0.04), (1, 0.3)])
def test_there_and_back_counts_once(survey, tmp_path, rate_hz, drift_m):
    flight = Flight(simulated_ground(3, 2), rate_hz, (320, 180), 2.0, 0.7, True, drift_m)
    _, rows = survey([flight], write_flight(tmp_path / "dive", flight))
    assert len(rows) == pytest.approx(len(flight.animals_seen()), abs=1)


@pytest.mark.parametrize("swap", [("/tf", "/odom"), ("/altitude", "/cam/depth")])
def test_odometry_or_a_depth_image_is_found_in_its_place(survey, flight, tmp_path, swap):
    summary, rows = survey([flight], write_flight(tmp_path / "dive", flight, TOPICS ^ set(swap)))
    assert_true(summary, rows, flight)
    assert swap[1] in summary["dives"][0]["sources"].values()


def test_several_altimeters_are_named_and_one_can_be_chosen(survey, flight, tmp_path, capsys):
    def twice(time_s, topic, one):
        second = [(time_s, "/dvl", replace(one, range=9.0))] if topic == "/altitude" else []
        return [(time_s, topic, one), *second]

    bag = write_flight(tmp_path / "dive", flight, edit=twice)
    assert uw("survey", bag, "--out", tmp_path / "out") == 1
    assert "one of /altitude, /dvl with --range-topic" in capsys.readouterr().err
    (tmp_path / "p.yaml").write_text(
        "/**:\n  ros__parameters: {range_topic: /altitude, target_frame: base_link}"
    )
    assert_true(*survey([flight], bag, "--params-file", tmp_path / "p.yaml"), flight)


def during(start_s, end_s, changed_topic, change):
    def edit(time_s, topic, one):
        hit = topic == changed_topic and start_s <= time_s < end_s
        return [(time_s, topic, one) for one in (change(one) if hit else [one])]

    return edit


FAULTS = {
    "(tf) from 'base_link' to 'odom' begins": during(-1, 3, "/tf", lambda _: []),
    "(tf) from 'base_link' to 'odom' is missing for 3": during(4, 7, "/tf", lambda _: []),
    "no bottom lock": during(4, 7, "/altitude", lambda one: [replace(one, range=math.nan)]),
    "/altitude is stale": during(3, 7, "/altitude", lambda _: []),
    "is for 960×270": during(0, 3, "/cam/camera_info", lambda one: [replace(one, width=960)]),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_fault_is_named_and_the_rest_is_surveyed(survey, flight, tmp_path, cause):
    summary, rows = survey([flight], write_flight(tmp_path / "dive", flight, edit=FAULTS[cause]))
    assert cause in summary["notes"][0]
    assert 7 < summary["dives"][0]["frames_with_positions"] < len(flight.times_s)
    assert len(rows) == len(flight.animals_seen())
    assert np.median(position_errors_m([row for row in rows if row["x_m"]], flight)) < 0.005


def test_tf_that_is_recorded_late_is_named_and_used(survey, flight, tmp_path):
    bag = write_flight(
        tmp_path / "dive", flight, edit=lambda t, *e: [(t + 2 * (e[0] == "/tf"), *e)]
    )
    summary, rows = survey([flight], bag)
    assert "2.0 s later" in summary["notes"][0]
    assert_true(summary, rows, flight)


def test_a_calibration_made_in_air_shows_in_the_objects_motion(survey, flight, tmp_path):
    def in_air(info):
        return [replace(info, k=info.k / (1.33, 1, 1, 1, 1.33, 1, 1, 1, 1))]

    edit = during(0, 99, "/cam/camera_info", in_air)
    summary, _ = survey([flight], write_flight(tmp_path / "dive", flight, edit=edit))
    assert "focal length" in summary["notes"][0]


@pytest.mark.parametrize(
    ("topics", "cause"),
    [({IMAGE_TOPIC}, "no CameraInfo"), (TOPICS - {"/tf"}, "leads only to 'base_link'")],
)
def test_without_navigation_every_track_is_listed(survey, flight, tmp_path, topics, cause):
    summary, rows = survey([flight], write_flight(tmp_path / "dive", flight, topics))
    assert len(rows) == pytest.approx(len(flight.animals_seen()), abs=1)
    assert all(row["first_time_s"] and not (row["x_m"] or row["size_m"]) for row in rows)
    assert summary["area_m2"] is summary["classes"]["echinus"]["density_per_m2"] is None
    assert cause in " ".join(summary["notes"])
    assert "could not be measured" in summary["notes"][-1]
    assert not (tmp_path / "out" / "objects.geojson").exists()


@pytest.mark.parametrize(("topics", "shift_m"), [(TOPICS - {"/fix"}, 0.03), (TOPICS, 40)])
def test_bags_merge_in_one_frame_or_by_their_fixes(survey, flight, bag, tmp_path, topics, shift_m):
    again = write_flight(tmp_path / "again", flight, topics, shift_m=(shift_m, 0, 0.4))
    summary, rows = survey([flight] * 2, bag, again)
    assert len(rows) == len(flight.animals_seen())
    assert summary["area_m2"] == pytest.approx(flight.area_m2(), rel=0.03)
    assert summary["notes"] == []


def test_two_places_with_the_same_odometry_are_not_merged(survey, flight, bag, tmp_path):
    other = replace(flight, ground=simulated_ground(8, 2))
    summary, rows = survey([flight, other], bag, write_flight(tmp_path / "other", other))
    assert len(rows) == len(flight.animals_seen()) + len(other.animals_seen())
    assert len(summary["maps"]) == 2
    assert "do not match" in summary["notes"][0]


def test_swimming_classes_are_not_merged(survey, flight, bag, tmp_path):
    again = shutil.copytree(bag, tmp_path / "again")
    once = survey([flight], bag)[0]["classes"]
    twice = survey([flight] * 2, bag, again, "--swimming-classes", "Echinus")[0]["classes"]
    assert twice["echinus"]["count"] == 2 * once["echinus"]["count"] > 0
    assert twice["starfish"]["count"] == once["starfish"]["count"] > 0
    assert twice["echinus"]["max_n"] == once["echinus"]["max_n"]


def test_a_bad_dive_does_not_lose_the_others(survey, flight, bag, tmp_path):
    (tmp_path / "bad.mcap").write_bytes(b"not a bag")
    summary, rows = survey([flight], tmp_path / "bad.mcap", bag, status=1)
    assert len(rows) == len(flight.animals_seen())
    assert (summary["complete"], bool(summary["dives"][0]["error"])) == (False, True)


@pytest.mark.parametrize(("flags", "step"), [((), 3), (("--detect-rate-hz", 0), 1)])
def test_fast_footage_is_surveyed_at_ten_hertz(survey, flight, tmp_path, flags, step):
    fast = replace(flight, rate_hz=30)
    fast.times_s = fast.times_s[:30]
    summary, rows = survey([fast], write_flight(tmp_path / "dive", fast), *flags)
    assert summary["dives"][0]["frames"] == max(int(row["sightings"]) for row in rows) == 30 / step


def test_an_empty_seabed_has_an_area_and_no_objects(flight, bag, tmp_path):
    with answering([Detections()] * 99):
        assert uw("survey", bag, "--out", tmp_path) == 0
    summary, rows = read_survey(tmp_path)
    assert (rows, summary["classes"]["echinus"]["density_per_m2"]) == ([], 0)
    assert json.loads((tmp_path / "objects.geojson").read_text())["features"] == []


def test_a_corrected_list_is_not_overwritten(survey, flight, bag, tmp_path, capsys):
    survey([flight], bag)
    (tmp_path / "out" / "objects.csv").write_text("id\n1\n")
    with true_boxes(flight):
        assert uw("survey", bag, "--out", tmp_path / "out", "--overwrite") == 1
    assert "objects.csv was changed" in capsys.readouterr().err


def test_dives_in_processes_or_on_dask_give_what_one_does(bag, tmp_path):
    distributed = pytest.importorskip("distributed")
    inputs = (bag, shutil.copytree(bag, tmp_path / "again"), "--threads", 1)
    local = {"n_workers": 1, "processes": False, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(protocol="tcp://", **local) as cluster:
        ways = {"--jobs": 2, "--cluster": cluster.scheduler_address}
        for flag, value in ways.items():
            assert uw("survey", *inputs, flag, value, "--out", tmp_path / flag[2:]) == 0
    assert uw("survey", bag, "--threads", 1, "--out", tmp_path / "one") == 0
    one, in_processes, on_dask = (read_survey(tmp_path / n) for n in ("one", "jobs", "cluster"))
    assert in_processes == on_dask
    assert on_dask[0]["count"] == one[0]["count"] > 5
