"""Subscriptions that follow their publisher's type and QoS, and exist only while needed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CompressedImage, Image

# Humble has no event for a new publisher or subscriber, so the graph is polled.
POLL_INTERVAL_S = 0.1
RELIABILITIES = ("auto", "reliable", "best_effort")


class Offer(NamedTuple):
    topic: str
    kind: Any
    reliable: bool
    latched: bool


class Link:
    """Reads the first of `choices`, each a topic and a message type, that has a publisher."""

    def __init__(
        self,
        node: Node,
        choices: Sequence[tuple[str, Any]],
        on_message: Callable[[Any], None],
        reliability: str = "auto",
        depth: int = 1,
    ) -> None:
        self._node, self._on_message = node, on_message
        self._reliability, self._depth = reliability, depth
        self._choices = [(node.resolve_topic_name(topic), kind) for topic, kind in choices]
        self.topic = self._choices[0][0]
        self.offer: Offer | None = None
        self._subscription: Any = None

    def poll(self, needed: bool) -> None:
        if (offer := self._find_offer() if needed else None) == self.offer:
            return
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self.offer, self._subscription = offer, None
        if offer is None:
            return
        qos = QoSProfile(depth=self._depth)
        if not offer.reliable:
            qos.reliability = ReliabilityPolicy.BEST_EFFORT
        if offer.latched:
            qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
        self._subscription = self._node.create_subscription(
            offer.kind, offer.topic, self._on_message, qos
        )
        self._node.get_logger().info(
            f"Reading {offer.topic} ({offer.kind.__name__}, {qos.reliability.name.lower()})."
        )

    def _find_offer(self) -> Offer | None:
        for topic, kind in self._choices:
            publishers = self._node.get_publishers_info_by_topic(topic)
            type_name = f"sensor_msgs/msg/{kind.__name__}"
            if offers := [p.qos_profile for p in publishers if p.topic_type == type_name]:
                # Asking for more than any one publisher offers would shut that one out.
                reliable = all(q.reliability == ReliabilityPolicy.RELIABLE for q in offers)
                latched = all(q.durability == DurabilityPolicy.TRANSIENT_LOCAL for q in offers)
                if self._reliability != "auto":
                    reliable = self._reliability == "reliable"
                return Offer(topic, kind, reliable, latched)
        return None


def image_choices(node: Node, topic: str) -> list[tuple[str, Any]]:
    """Raw or compressed on the topic itself, or else its compressed twin."""
    twin = f"{node.resolve_topic_name(topic)}/compressed"
    return [(topic, Image), (topic, CompressedImage), (twin, CompressedImage)]
