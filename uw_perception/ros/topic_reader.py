"""Subscriptions that follow their publisher's type and QoS, and exist only while needed."""

import importlib
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from uw_perception.frames.messages import CAMERA_TYPES

# Humble has no event for a new publisher or subscriber, so the graph is polled.
POLL_INTERVAL_S = 0.1
IMAGE, COMPRESSED_IMAGE, FOXGLOVE_VIDEO, FFMPEG_PACKET = CAMERA_TYPES
# The names below a camera's topic that image_transport's plug-ins use.
TRANSPORTS = {"compressed": COMPRESSED_IMAGE, "ffmpeg": FFMPEG_PACKET, "foxglove": FOXGLOVE_VIDEO}
# Video is lost until the next key frame if one packet is.
PACKET_DEPTH = 100


class Choice(NamedTuple):
    """A topic that may be read, if it has this type."""

    topic: str
    type_name: str
    depth: int = 1


class Offer(NamedTuple):
    """What a topic's publishers can all give."""

    choice: Choice
    reliable: bool
    latched: bool


@cache
def message_class(type_name: str) -> Any:
    """None if its package is not installed."""
    module, _, name = type_name.replace("/", ".").rpartition(".")
    try:
        return getattr(importlib.import_module(module), name, None)
    except ModuleNotFoundError:
        return None


class TopicReader:
    """Reads the first of `choices` that has a publisher."""

    def __init__(
        self,
        node: Node,
        choices: Sequence[Choice],
        on_message: Callable[[Any], None],
        reliability: str = "auto",
    ) -> None:
        self._node, self._on_message, self._reliability = node, on_message, reliability
        self._choices = [c._replace(topic=node.resolve_topic_name(c.topic)) for c in choices]
        self.topic = self._choices[0].topic
        self.offer: Offer | None = None
        self.unreadable: Choice | None = None  # published, in a type that is not installed
        self._subscription: Any = None

    def is_published(self) -> bool:
        return any(map(self._node.count_publishers, {c.topic for c in self._choices}))

    def poll(self, needed: bool) -> bool:
        """Whether the subscription changed, so that messages may have been missed."""
        if (offer := self._find_offer() if needed else None) == self.offer:
            return False
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
        self.offer, self._subscription = offer, None
        if offer is not None:
            topic, type_name, depth = offer.choice
            qos, kind = QoSProfile(depth=depth), message_class(type_name)
            if not offer.reliable:
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
            if offer.latched:
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            self._subscription = self._node.create_subscription(kind, topic, self._on_message, qos)
            self._node.get_logger().info(
                f"Reading {topic} ({kind.__name__}, {qos.reliability.name.lower()})."
            )
        return True

    def _find_offer(self) -> Offer | None:
        publishers_on, self.unreadable = cache(self._node.get_publishers_info_by_topic), None
        for choice in self._choices:
            publishers = publishers_on(choice.topic)
            offers = [p.qos_profile for p in publishers if p.topic_type == choice.type_name]
            if offers and not message_class(choice.type_name):
                self.unreadable = choice
            elif offers:
                # Asking for more than any one publisher offers would shut that one out.
                reliable = all(q.reliability == ReliabilityPolicy.RELIABLE for q in offers)
                latched = all(q.durability == DurabilityPolicy.TRANSIENT_LOCAL for q in offers)
                if self._reliability != "auto":
                    reliable = self._reliability == "reliable"
                return Offer(choice, reliable, latched)
        return None


def image_choices(node: Node, topic: str) -> list[Choice]:
    """Any type on the topic itself, or else one of its compressed twins."""
    topic = node.resolve_topic_name(topic)
    return [
        Choice(topic, IMAGE),
        *(Choice(topic, kind, PACKET_DEPTH) for kind in TRANSPORTS.values()),
        *(Choice(f"{topic}/{name}", kind, PACKET_DEPTH) for name, kind in TRANSPORTS.items()),
    ]


def camera_info_beside(image_topic: str) -> str:
    base, _, last = image_topic.rpartition("/")
    # /camera/h264 is a topic of its own, and /camera/image_raw/h264 a twin.
    is_twin = last in TRANSPORTS or (last in ("h264", "h265") and "image" in base.split("/")[-1])
    return f"{base.rpartition('/')[0] if is_twin else base}/camera_info"
