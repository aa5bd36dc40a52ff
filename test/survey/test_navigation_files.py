import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.commands import uw
from support.dives import ORIGIN_DEG, SEABED_Z_M, position_errors_m, to_degrees

from uw_perception.errors import InputError
from uw_perception.frames.frame import Frame
from uw_perception.frames.sources import Source
from uw_perception.survey.calibration import read_calibration
from uw_perception.survey.geography import Georeference
from uw_perception.survey.navigation import NavigationChoices
from uw_perception.survey.navigation_file import parse_time_s, read_navigation
from uw_perception.survey.table_navigation import TableNavigation

CLEAN = "time_s,x_m,y_m,heading_deg,altitude_m\n0,1.5,2,90,3\n1,2.5,2,90,3.5\n"


def table(tmp_path, content):
    (tmp_path / "n.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_navigation(tmp_path / "n.csv")


def logged_pose(flight, time_s):
    """x, y, z, and the roll, pitch and yaw of a vehicle whose bow is at the top of the image."""
    turn, origin_m = flight.camera(time_s)
    body = turn @ np.array([[0, -1, 0], [-1, 0, 0], [0, 0, -1]])
    roll, yaw = math.atan2(body[2, 1], body[2, 2]), math.atan2(body[1, 0], body[0, 0])
    return [*origin_m, *np.degrees([roll, -math.asin(body[2, 0]), yaw])]


def test_stills_with_a_ragged_ships_log_in_degrees(survey, flight, tmp_path):
    (tmp_path / "stills").mkdir()
    lines = ["Image;Lat;Lon;Depth;Roll;Pitch;Heading;Altitude (m)"]
    for index, time_s in enumerate(flight.times_s):
        cv2.imwrite(str(tmp_path / "stills" / f"=p{index}.jpg"), flight.image_bgr(time_s))
        x, y, z, roll, pitch, yaw = logged_pose(flight, time_s)
        numbers = (*to_degrees((x, y)), -z, roll, -pitch, 60 - yaw, z - SEABED_Z_M)
        lines.append(f"D:\\cam\\=P{index}.JPG;" + ";".join(map(str, numbers)).replace(".", ","))
    lines[5] = lines[5][:30]
    (tmp_path / "n.csv").write_text("\r\n".join(lines))
    files = ("--navigation", tmp_path / "n.csv", "--calibration", tmp_path / "c.yaml")
    flight.write_calibration(tmp_path / "c.yaml")
    summary, rows = survey([flight], tmp_path / "stills", *files)
    assert "line 6: it has 2 cells" in summary["notes"][0]
    assert "such as =p4" in summary["notes"][1]
    assert len(rows) == len(flight.animals_seen())
    true_deg = np.array([to_degrees(centre_m) for centre_m in flight.ground.centres_m])
    for row in filter(lambda row: row["map"], rows):
        place_deg = (float(row["latitude"]), float(row["longitude"]))
        assert np.abs(true_deg - place_deg).sum(1).min() < 1e-6
    assert '"\'=p0"' in (tmp_path / "out" / "sightings.csv").read_text()


def test_a_video_with_a_log_in_unix_time(survey, flight, tmp_path):
    rate_hz = 1 / flight.times_s[1]
    codec = cv2.VideoWriter_fourcc(*"MJPG")
    video = cv2.VideoWriter(str(tmp_path / "v.avi"), codec, rate_hz, flight.size_wh)
    for time_s in flight.times_s:
        video.write(flight.image_bgr(time_s))
    video.release()
    lines = ["time,x,y,z,roll,pitch,yaw,altitude"]
    for time_s in np.arange(-2, 14, 0.1):
        pose = logged_pose(flight, time_s)
        lines.append(",".join(map(str, (1_700_000_000 + time_s, *pose, pose[2] - SEABED_Z_M))))
    (tmp_path / "n.csv").write_text("\n".join(lines))
    files = ("--navigation", tmp_path / "n.csv", "--calibration", tmp_path / "c.yaml")
    flight.write_calibration(tmp_path / "c.yaml")
    start = ("--video-start", "2023-11-14T22:13:20Z")
    summary, rows = survey([flight], tmp_path / "v.avi", *files, *start)
    assert len(rows) == len(flight.animals_seen())
    assert np.median(position_errors_m(rows, flight)) < 0.005
    assert summary["area_m2"] == pytest.approx(flight.area_m2(), rel=0.02)

    replace(flight, size_wh=(960, 540)).write_calibration(tmp_path / "c.yaml")
    summary, rows = survey([flight], tmp_path / "v.avi", *files, *start)
    assert "is for 960×540" in summary["notes"][0]
    assert len(rows) == pytest.approx(len(flight.animals_seen()), abs=1)


def test_a_tilted_camera_looks_towards_the_bow(tmp_path):
    choices, video = NavigationChoices(camera_tilt_deg=30), Source("video", list, 0)
    navigation = TableNavigation(choices, table(tmp_path, CLEAN), video)
    stamp_ns = navigation.advance(Frame("", None, 500_000_000))
    turn, origin_m = navigation.tree.at("map", "camera", stamp_ns)
    assert origin_m == pytest.approx([2, 2, 3.25])
    assert turn[:, 2] == pytest.approx([0.5, 0, -(0.75**0.5)])
    assert turn[:, 0] == pytest.approx([0, -1, 0])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + CLEAN.upper().replace(",", ";").replace(".", ","),
        "# Dive 3, Oslo\n\n" + CLEAN.replace(",", " , ").replace("\n", ",\n,,\n"),
        CLEAN.replace(",", "   "),
        CLEAN.replace("heading_deg", '"Heading (°)"').encode("cp1252"),
        CLEAN.replace("heading_deg", "heading_rad").replace("90", str(math.pi / 2)),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, content, caplog):
    found, clean = (table(tmp_path, one).columns for one in (content, CLEAN))
    assert {n: c.tolist() for n, c in found.items()} == {n: c.tolist() for n, c in clean.items()}
    assert not caplog.text


@pytest.mark.parametrize("row", ["2,3", "2,3,2,90,3,7", "2,x,2,90,3", '2,"3,2,90,3', "2,nan,2,9,3"])
def test_a_bad_row_is_named_and_left_out(tmp_path, row, caplog):
    assert table(tmp_path, f"{CLEAN}{row}\n3,4,2,90,3").columns["time_s"].tolist() == [0, 1, 3]
    assert "line 4" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no line of headings"),
        (CLEAN.replace("altitude_m", "speed"), "needs the column altitude_m"),
        (CLEAN.replace("y_m", "east"), "two columns for x_m"),
        (CLEAN.split("\n")[0], "no usable row"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        table(tmp_path, content)


@pytest.mark.parametrize(
    ("text", "time_s"),
    [
        ("1:01:01,5", 3661.5),
        ("1970-01-02 02:00:00.25+02:00", 86400.25),
        ("1970-01-01T00:01:00", 60),
    ],
)
def test_times(text, time_s):
    assert parse_time_s(text) == time_s


def test_a_calibration_from_opencv_is_read_and_a_broken_one_refused(tmp_path, capsys):
    path = tmp_path / "c.yaml"
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for key, value in {"image_width": 64, "image_height": 48, "camera_matrix": np.eye(3)}.items():
        storage.write(key, value)
    storage.release()
    assert read_calibration(path).k.tolist() == np.eye(3).ravel().tolist()
    path.write_text("image_width: 64\nimage_height: 48\ncamera_matrix: {data: [1, 2]}")
    assert uw("survey", "sim", "--calibration", path, "--out", tmp_path / "out") == 1
    assert "camera_matrix has 2 numbers" in capsys.readouterr().err


def test_fixes_with_noise_and_an_outlier_place_a_frame_whose_z_is_down():
    points_m = np.column_stack([np.linspace(0, 60, 200), np.zeros((200, 2))])
    noise_m = np.random.default_rng(0).normal(0, 0.5, (200, 2))
    fixes_deg = np.array([to_degrees(xy_m) for xy_m in points_m[:, :2] + noise_m])
    fixes_deg[7] += 0.1
    found = Georeference.fit(points_m, fixes_deg, z_up=False).degrees(np.array([[30.0, 10, 5]]))
    assert found[0] == pytest.approx(to_degrees((30, -10)), abs=3e-6)


def test_one_fix_is_taken_to_be_in_a_frame_that_points_east():
    georeference = Georeference.fit(np.zeros((1, 3)), np.array([ORIGIN_DEG]), z_up=True)
    assert georeference.north_is_assumed
    assert georeference.degrees(np.array([[57.4753, 0, 0]]))[0] == pytest.approx(
        [59, 10.501], abs=1e-7
    )
