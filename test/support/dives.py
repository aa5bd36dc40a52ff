"""A camera that is flown over a picture of a seabed, with the truth and a bag of what it saw."""

import csv
import json
import math
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from unittest import mock

import cv2
import numpy as np
from rosbags import rosbag2

from support.bags import START_NS
from uw_perception.detect.detections import Detections, areas
from uw_perception.frames.bags.message_types import type_store
from uw_perception.locating.pose import Pose
from uw_perception.pipeline import Result
from uw_perception.stream import Stream
from uw_perception.water.animals import SPECIES
from uw_perception.water.seabed import PX_PER_M, SIDE_PX, make_seabed

IMAGE_TOPIC = "/cam/image_raw/compressed"
TOPICS = frozenset({IMAGE_TOPIC, "/cam/camera_info", "/tf", "/tf_static", "/altitude", "/fix"})
SEABED_Z_M = -20.0
# The camera looks straight down, with the top of its image to the vehicle's left.
MOUNT = Pose(np.diag([1.0, -1, -1]), np.array([0.2, 0, 0]))
SONAR = Pose(np.array([[0.0, 0, 1], [0, 1, 0], [-1, 0, 0]]), np.zeros(3))
ORIGIN_DEG = (59.0, 10.5)


@dataclass
class Ground:
    """Its top left corner lies at x = 0, y = 0, and y falls down the picture."""

    image_bgr: np.ndarray
    px_per_m: float
    outlines_px: list
    labels: list

    @property
    def centres_m(self):
        middles = np.array([(o.min(0) + o.max(0)) / 2 for o in self.outlines_px])
        return middles * (1, -1) / self.px_per_m


@cache
def simulated_ground(seed=0, tiles=1):
    """The simulator's seabed. Each copy is another, so that no two places look alike."""
    seabeds = [make_seabed(seed + tile) for tile in range(tiles)]
    animals = [(a, tile) for tile, seabed in enumerate(seabeds) for a in seabed.animals]
    clear_bgr = np.hstack([seabed.image_bgr for seabed in seabeds])
    return Ground(
        cv2.transform(clear_bgr, np.array([[0.6, 0, 0, 30], [0, 0.65, 0, 40], [0, 0, 0.3, 8]])),
        PX_PER_M,
        [a.outline_px + np.array([tile * SIDE_PX, 0]) for a, tile in animals],
        [a.label for a, _ in animals],
    )


def photo_strip(folder, split, first, count, stride=1):
    """Labelled 640×360 frames of DUO side by side, each 1.28 m long."""
    paths = sorted((folder / "images" / split).iterdir())[first::stride][:count]
    names, outlines, labels = ["holothurian", "echinus", "scallop", "starfish"], [], []
    for index, path in enumerate(paths):
        text = (folder / "labels" / split / f"{path.stem}.txt").read_text()
        for kind, x, y, w, h in np.reshape(text.split(), (-1, 5)).astype(float):
            corners = np.array([(-w, -h), (w, -h), (w, h), (-w, h)]) / 2 + (x + index, y)
            outlines.append(corners * (640, 360))
            labels.append(names[int(kind)])
    pictures = [cv2.resize(cv2.imread(str(path)), (640, 360)) for path in paths]
    return Ground(np.hstack(pictures), 500, outlines, labels)


def attitude(roll_rad, pitch_rad, yaw_rad):
    x, y, z = (cv2.Rodrigues(axis)[0] for axis in np.diag([roll_rad, pitch_rad, float(yaw_rad)]))
    return z @ y @ x


@dataclass
class Flight:
    """Along the ground's middle and, if `back`, round on the spot and back again."""

    ground: Ground
    rate_hz: float
    size_wh: tuple = (640, 360)
    altitude_m: float = 1.0
    speed_m_per_s: float = 0.3
    back: bool = False
    drift_m: float = 0.0  # of the navigation, which gathers during the turn
    wobble: float = 0.0  # 1 is 8° of roll, 6° of pitch and a quarter of the altitude
    turn_s: float = 4.0

    def __post_init__(self):
        width, height = self.size_wh
        focal_px = width / 1.28
        self.matrix = np.array(
            [[focal_px, 0, (width - 1) / 2], [0, focal_px, (height - 1) / 2], [0, 0, 1]]
        )
        self._breadth_m, length_m = np.divide(self.ground.image_bgr.shape[:2], self.ground.px_per_m)
        self._margin_m = 0.64 * self.altitude_m * (1 + 0.6 * self.wobble)
        self._leg_s = (length_m - 2 * self._margin_m) / self.speed_m_per_s
        duration_s = 2 * self._leg_s + self.turn_s if self.back else self._leg_s
        # The last frame reaches the ground's end at every rate.
        steps = round(duration_s * self.rate_hz)
        self.times_s = np.linspace(0, duration_s, steps + 1)

    def _turned(self, time_s):
        return np.clip((time_s - self._leg_s) / self.turn_s, 0, 1) if self.back else 0

    def camera(self, time_s):
        along_s = min(time_s, self._leg_s) - max(time_s - self._leg_s - self.turn_s, 0)
        roll, pitch, heave = self.wobble * np.sin(time_s * np.array([1.3, 0.9, 0.5]))
        turn = attitude(0.14 * roll, 0.1 * pitch, math.pi * self._turned(time_s))
        x_m = self._margin_m + self.speed_m_per_s * along_s
        z_m = SEABED_Z_M + self.altitude_m * (1 + heave / 4)
        return Pose(turn @ MOUNT.rotation, np.array([x_m, -self._breadth_m / 2, z_m]))

    def vehicle(self, time_s):
        """As its navigation believes."""
        camera = self.camera(time_s)
        turn = camera.rotation @ MOUNT.rotation.T
        drift_m = self.drift_m * self._turned(time_s) * np.array([0.8, 0.6, 0])
        return Pose(turn, camera.origin_m - turn @ MOUNT.origin_m + drift_m)

    def range_m(self, time_s):
        turn, origin_m = self.vehicle(time_s)
        return (origin_m[2] - SEABED_Z_M) / turn[2, 2]

    def to_frame(self, time_s):
        """From the ground's pixels, with both counted from their corners."""
        turn, origin_m = self.camera(time_s)
        step_m = 1 / self.ground.px_per_m
        plane = np.column_stack([(step_m, 0, 0), (0, -step_m, 0), (0, 0, SEABED_Z_M) - origin_m])
        return np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]) @ self.matrix @ turn.T @ plane

    def image_bgr(self, time_s):
        half = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
        warp = np.linalg.inv(half) @ self.to_frame(time_s) @ half
        return cv2.warpPerspective(
            self.ground.image_bgr, warp, self.size_wh, borderValue=(90, 110, 40)
        )

    def truth(self, time_s):
        """The boxes of the animals that are at least half in view, and which those are."""
        outlines = self.ground.outlines_px
        starts = np.cumsum([0, *map(len, outlines[:-1])])
        xy = cv2.perspectiveTransform(np.vstack(outlines)[None], self.to_frame(time_s))[0]
        whole = np.hstack([np.minimum.reduceat(xy, starts), np.maximum.reduceat(xy, starts)])
        boxes_xyxy = whole.clip(0, self.size_wh * 2)
        near = np.abs(self.ground.centres_m[:, 0] - self.camera(time_s).origin_m[0]) < 3
        seen = np.flatnonzero(near & (areas(boxes_xyxy) > 0.5 * areas(whole)))
        labels = [self.ground.labels[index] for index in seen]
        return Detections(boxes_xyxy[seen], np.full(len(seen), 0.9), labels), seen

    def animals_seen(self):
        return sorted({index for time_s in self.times_s for index in self.truth(time_s)[1]})

    def area_m2(self):
        """By marking the points of a 5 mm grid that fall in any frame."""
        height, width = self.ground.image_bgr.shape[:2]
        step_px = 0.005 * self.ground.px_per_m
        grid = np.array([[step_px, 0, -height], [0, step_px, -height], [0, 0, 1]])
        size = (round((width + 2 * height) / step_px), round(3 * height / step_px))
        seen, frame = np.zeros(size[::-1], np.uint8), np.ones(self.size_wh[::-1], np.uint8)
        for time_s in self.times_s:
            flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
            seen |= cv2.warpPerspective(frame, self.to_frame(time_s) @ grid, size, flags=flags)
        return int(seen.sum()) * 0.005**2

    def fix_deg(self, time_s):
        """The frame's x points 30° north of east."""
        return to_degrees(self.vehicle(time_s).origin_m[:2])

    def write_calibration(self, path):
        width, height = self.size_wh
        path.write_text(
            f"image_width: {width}\nimage_height: {height}\ncamera_name: down\n"
            f"camera_matrix:\n  rows: 3\n  cols: 3\n  data: {self.matrix.ravel().tolist()}\n"
            "distortion_model: plumb_bob\n"
            "distortion_coefficients:\n  rows: 1\n  cols: 5\n  data: [0, 0, 0, 0, 0]\n"
        )
        return path


def to_degrees(xy_m):
    """By the lengths of a degree at 59° north, from the published WGS 84 series."""
    place_m = complex(*xy_m) * np.exp(1j * math.radians(30))
    return ORIGIN_DEG[0] + place_m.imag / 111_395.1, ORIGIN_DEG[1] + place_m.real / 57_475.3


def message(name, *fields, **named):
    return type_store().types[name.replace("/", "/msg/")](*fields, **named)


def _header(time_s, frame_id):
    stamp = message("builtin_interfaces/Time", *divmod(START_NS + round(time_s * 1e9), 10**9))
    return message("std_msgs/Header", stamp, frame_id)


def _parts(pose, kind):
    turn = message("geometry_msgs/Quaternion", *pose.quaternion_xyzw)
    return message(f"geometry_msgs/{kind}", *pose.origin_m.tolist()), turn


def _tf(time_s, parent, **poses):
    stamped = [
        message(
            "geometry_msgs/TransformStamped",
            _header(time_s, parent),
            child,
            message("geometry_msgs/Transform", *_parts(pose, "Vector3")),
        )
        for child, pose in poses.items()
    ]
    return message("tf2_msgs/TFMessage", stamped)


def _odometry(time_s, pose):
    still = message("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
    pose = message("geometry_msgs/Pose", *_parts(pose, "Point"))
    twist = message("geometry_msgs/Twist", still, still)
    return message(
        "nav_msgs/Odometry",
        _header(time_s, "odom"),
        "base_link",
        message("geometry_msgs/PoseWithCovariance", pose, np.zeros(36)),
        message("geometry_msgs/TwistWithCovariance", twist, np.zeros(36)),
    )


def dive_messages(flight, topics, shift_m=(0, 0, 0)):
    """Time, topic and message, in no order. `shift_m` moves the origin of odom."""
    (width, height), matrix = flight.size_wh, flight.matrix
    yield 0, "/tf_static", _tf(0, "base_link", optical=MOUNT, sonar=SONAR)
    for time_s in np.arange(-0.21, flight.times_s[-1] + 0.3, 0.05):
        turn, origin_m = flight.vehicle(time_s)
        pose = Pose(turn, origin_m + shift_m)
        yield time_s, "/tf", _tf(time_s, "odom", base_link=pose)
        if "/odom" in topics:
            yield time_s, "/odom", _odometry(time_s, pose)
    for time_s in np.arange(-0.13, flight.times_s[-1] + 0.2, 0.2):
        limits = (0, 0.1, 0.1, 50.0, flight.range_m(time_s))
        yield time_s, "/altitude", message("sensor_msgs/Range", _header(time_s, "sonar"), *limits)
        fix = (
            message("sensor_msgs/NavSatStatus", 0, 1),
            *flight.fix_deg(time_s),
            0.0,
            np.zeros(9),
            0,
        )
        yield time_s, "/fix", message("sensor_msgs/NavSatFix", _header(time_s, "base_link"), *fix)
    for time_s in flight.times_s:
        header, roi = (
            _header(time_s, "optical"),
            message("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False),
        )
        matrices = (np.zeros(5), matrix.ravel(), np.eye(3).ravel(), (matrix @ np.eye(3, 4)).ravel())
        info = message(
            "sensor_msgs/CameraInfo", header, height, width, "plumb_bob", *matrices, 0, 0, roi
        )
        yield time_s, "/cam/camera_info", info
        jpeg = cv2.imencode(".jpg", flight.image_bgr(time_s), [cv2.IMWRITE_JPEG_QUALITY, 90])[1]
        yield (
            time_s,
            IMAGE_TOPIC,
            message("sensor_msgs/CompressedImage", header, "jpeg", jpeg.ravel()),
        )
        if "/cam/depth" in topics:
            turn, origin_m = flight.camera(time_s)
            x, y = np.meshgrid(np.arange(3.5, width, 8), np.arange(3.5, height, 8))
            rays = np.dstack([x, y, np.ones_like(x)]) @ np.linalg.inv(matrix).T
            depth_m = np.float32((SEABED_Z_M - origin_m[2]) / (rays @ turn[2]))
            layout = (
                *depth_m.shape,
                "32FC1",
                0,
                depth_m.strides[0],
                depth_m.view(np.uint8).ravel(),
            )
            yield time_s, "/cam/depth", message("sensor_msgs/Image", header, *layout)


def write_flight(path, flight, topics=TOPICS, edit=lambda *entry: [entry], shift_m=(0, 0, 0)):
    """`edit` turns the time, topic and message of each entry into any number of entries."""
    chosen = (entry for entry in dive_messages(flight, topics, shift_m) if entry[1] in topics)
    entries = sorted((new for entry in chosen for new in edit(*entry)), key=lambda entry: entry[0])
    store, connections = type_store(), {}
    with rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin.MCAP) as writer:
        for time_s, topic, one in entries:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, one.__msgtype__, typestore=store)
            data = store.serialize_cdr(one, one.__msgtype__)
            writer.write(connections[topic], START_NS + round(time_s * 1e9) + 10**6, data)
    return path


def answering(boxes, classes=tuple(SPECIES)):
    """Within this, a survey gets each frame's Detections from `boxes`, and loads no model."""
    answers = iter(boxes)

    class KnownBoxes(nullcontext):
        detector = True

        def __init__(self, _):
            super().__init__(self)
            self.classes, self.stream = list(classes), Stream()

        def process(self, image_bgr, stamp_s, want_image, want_detections):
            found = next(answers)
            if want_detections:
                found = self.stream.track(found, image_bgr, stamp_s)
            return Result(image_bgr, found, {})

    return mock.patch("uw_perception.survey.dive.Pipeline.from_options", KnownBoxes)


def true_boxes(*flights):
    return answering(flight.truth(time_s)[0] for flight in flights for time_s in flight.times_s)


def read_survey(folder, name="objects.csv"):
    """The summary, and the rows of a table."""
    with (folder / name).open(encoding="utf-8-sig", newline="") as file:
        return json.loads((folder / "survey.json").read_text()), list(csv.DictReader(file))


def position_errors_m(rows, flight):
    """From each listed object to the nearest true one."""
    points_m = np.array([[float(row[f"{axis}_m"]) for axis in "xy"] for row in rows])
    return np.linalg.norm(points_m[:, None] - flight.ground.centres_m, axis=2).min(1)
