"""Positions as ROS messages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, Quaternion, Vector3
from sensor_msgs.msg import PointCloud2, PointField
from sensor_msgs_py import point_cloud2
from std_msgs.msg import ColorRGBA, Header
from vision_msgs.msg import Detection3D, Detection3DArray, ObjectHypothesisWithPose
from visualization_msgs.msg import Marker, MarkerArray

from uw_perception.detect.detections import Detections
from uw_perception.detect.drawing import caption, colour_bgr
from uw_perception.locating.locator import Located
from uw_perception.locating.positions import Positions
from uw_perception.ros.messages import UNKNOWN_VARIANCE, to_header

FIELDS = [
    PointField(
        name=name,
        offset=4 * i,
        datatype=PointField.FLOAT32 if i < 5 else PointField.UINT32,
        count=1,
    )
    for i, name in enumerate(("x", "y", "z", "size", "score", "class_index", "track_id"))
]
MARKER_LIFE = Duration(sec=1)
TEXT_HEIGHT_M = 0.06


@dataclass(frozen=True)
class Placed:
    """A frame's positions, with what their messages share."""

    header: Header
    detections: Detections  # one for each position
    positions: Positions
    camera_orientation: Quaternion
    classes: Sequence[str]

    @classmethod
    def of(cls, located: Located, stamp_ns: int, classes: Sequence[str]) -> "Placed":
        header, (x, y, z, w) = to_header(stamp_ns, located.frame_id), located.camera.quaternion_xyzw
        turn = Quaternion(x=x, y=y, z=z, w=w)
        return cls(header, located.detections, located.positions, turn, classes)

    def poses(self) -> list[Pose]:
        points = (Point(x=x, y=y, z=z) for x, y, z in self.positions.points_m.tolist())
        return [Pose(position=point, orientation=self.camera_orientation) for point in points]

    def sizes(self) -> list[Vector3]:
        """An object is taken to be as deep as its shorter side."""
        return [Vector3(x=w, y=h, z=min(w, h)) for w, h in self.positions.sizes_wh_m.tolist()]


def to_detections_3d(placed: Placed) -> Detection3DArray:
    message, found = Detection3DArray(header=placed.header), placed.detections
    # An object's orientation is not estimated.
    covariances = np.tile(np.eye(6) * UNKNOWN_VARIANCE, (len(found), 1, 1))
    covariances[:, :3, :3] = placed.positions.covariances_m2
    for (_, score, label), track, pose, size, covariance in zip(
        found.rows(), found.track_names(), placed.poses(), placed.sizes(), covariances, strict=True
    ):
        result = ObjectHypothesisWithPose()
        result.hypothesis.class_id, result.hypothesis.score = label, score
        result.pose.pose, result.pose.covariance = pose, covariance.ravel()
        detection = Detection3D(header=placed.header, results=[result], id=track)
        detection.bbox.center, detection.bbox.size = pose, size
        message.detections.append(detection)
    return message


def to_cloud(placed: Placed) -> PointCloud2:
    found, positions = placed.detections, placed.positions
    indices = [placed.classes.index(label) for label in found.labels]
    columns = (
        *positions.points_m.T,
        positions.sizes_wh_m.max(1),
        found.scores,
        indices,
        found.track_ids,
    )
    points = np.zeros(len(found), point_cloud2.dtype_from_fields(FIELDS))
    for field, column in zip(FIELDS, columns, strict=True):
        points[field.name] = column
    return point_cloud2.create_cloud(placed.header, FIELDS, points)


def to_markers(placed: Placed) -> MarkerArray:
    markers, found = [Marker(header=placed.header, action=Marker.DELETEALL)], placed.detections
    for index, (pose, size) in enumerate(zip(placed.poses(), placed.sizes(), strict=True)):
        b, g, r = (level / 255 for level in colour_bgr(found.labels[index], placed.classes))
        shared = {"header": placed.header, "id": index, "pose": pose, "lifetime": MARKER_LIFE}
        colour, white = ColorRGBA(r=r, g=g, b=b, a=0.6), ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)
        markers += [
            Marker(ns="objects", type=Marker.SPHERE, scale=size, color=colour, **shared),
            Marker(ns="names", type=Marker.TEXT_VIEW_FACING, scale=Vector3(z=TEXT_HEIGHT_M),
                   color=white, text=caption(found, index), **shared),
        ]  # fmt: skip
    return MarkerArray(markers=markers)


BUILDERS = {"detections_3d": to_detections_3d, "objects": to_cloud, "markers": to_markers}
