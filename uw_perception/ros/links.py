"""A subscription that follows its camera's type and QoS, and exists only while it is needed."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

from uw_perception.frames.frame import COMPRESSED_TYPE, RAW_TYPE

# Humble has no event for a new publisher or subscriber, so the graph is polled.
POLL_INTERVAL_S = 0.1
PATIENCE_S = 5.0
RELIABILITIES = ("auto", "reliable", "best_effort")


class _Offer(NamedTuple):
    topic: str
    type_name: str
    reliable: bool
    latched: bool


class CameraLink:
    """Reads the topic `image`, or `image/compressed` if that is all that there is."""

    def __init__(
        self,
        node: Node,
        on_image: Callable[[Any], None],
        needed: Callable[[], bool],
        reliability: str,
    ) -> None:
        self._node, self._on_image, self._needed, self._reliability = (
            node,
            on_image,
            needed,
            reliability,
        )
        self._topic = node.resolve_topic_name("image")
        self._offer: _Offer | None = None
        self._subscription: Any = None
        self._complain_at_s: float | None = time.monotonic() + PATIENCE_S
        node.create_timer(POLL_INTERVAL_S, self._follow)

    def _follow(self) -> None:
        offer = self._find_offer() if self._needed() else None
        if offer != self._offer:
            self._subscribe(offer)
        if self._complain_at_s and time.monotonic() > self._complain_at_s and self._needed():
            self._complain_at_s = None
            self._node.get_logger().warning(self._complaint())

    def _find_offer(self) -> _Offer | None:
        for topic in (self._topic, f"{self._topic}/compressed"):
            publishers = self._node.get_publishers_info_by_topic(topic)
            for type_name in (RAW_TYPE, COMPRESSED_TYPE):
                if offers := [p.qos_profile for p in publishers if p.topic_type == type_name]:
                    # Asking for more than any one publisher offers would shut that one out.
                    reliable = all(q.reliability == ReliabilityPolicy.RELIABLE for q in offers)
                    latched = all(q.durability == DurabilityPolicy.TRANSIENT_LOCAL for q in offers)
                    if self._reliability != "auto":
                        reliable = self._reliability == "reliable"
                    return _Offer(topic, type_name, reliable, latched)
        return None

    def _subscribe(self, offer: _Offer | None) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self._offer, self._subscription = offer, None
        self._complain_at_s = time.monotonic() + PATIENCE_S
        if offer is None:
            return
        # With a depth of one, a frame that waits is replaced by the next, so lag cannot build up.
        qos = QoSProfile(
            depth=1,
            reliability=ReliabilityPolicy.RELIABLE
            if offer.reliable
            else ReliabilityPolicy.BEST_EFFORT,
            durability=DurabilityPolicy.TRANSIENT_LOCAL
            if offer.latched
            else DurabilityPolicy.VOLATILE,
        )
        message_type = Image if offer.type_name == RAW_TYPE else CompressedImage
        self._subscription = self._node.create_subscription(
            message_type, offer.topic, self._receive, qos
        )
        self._node.get_logger().info(
            f"Reading {offer.topic} ({message_type.__name__}, {qos.reliability.name.lower()})."
        )

    def _receive(self, message: Any) -> None:
        self._complain_at_s = None
        self._on_image(message)

    def _complaint(self) -> str:
        if self._offer is None:
            return f"Nothing publishes images on {self._topic}; check image_topic:=."
        return (
            f"{self._offer.topic} has a publisher, but no frame has arrived. Large best-effort "
            "frames need this package's config/fastdds.xml in the camera driver too."
        )
