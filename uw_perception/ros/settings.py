"""The perception node's parameters. `config/pipeline.yaml` explains them at length."""

from collections.abc import Mapping, Sequence
from typing import Any

from uw_perception.errors import InputError
from uw_perception.ros.links import RELIABILITIES
from uw_perception.ros.parameters import Setting

Values = Mapping[str, Any]
MODEL = Setting("default", "A name, a model folder or 'none'.", live=True)
NODE = {
    "enhancer": MODEL,
    "detector": MODEL,
    "backend": Setting(
        "auto", "'auto' takes TensorRT if it runs.", choices=("auto", "tensorrt", "cpu")
    ),
    "threads": Setting(0, "The most CPU threads to use; 0 is one for each core.", (0, 256)),
    "autostart": Setting(True, "Configure and activate without a lifecycle manager."),
    "hang_timeout_s": Setting(10.0, "Exit, to be respawned, if a frame takes longer.", (1, 3600)),
    "min_score": Setting(0.3, "The lowest score that is published.", (0, 1), live=True),
    "classes": Setting((), "The classes to publish; none means all.", live=True),
    "class_min_scores": Setting((), "Exceptions to min_score, as CLASS=SCORE.", live=True),
    "suppression_iou": Setting(0.55, "Boxes that overlap more are one.", (0, 1), live=True),
    "max_detections": Setting(300, "For each frame.", (1, 2000), live=True),
    "max_rate_hz": Setting(0.0, "Frames a second for each camera; 0 is all.", (0, 1000), live=True),
    "jpeg_quality": Setting(85, "Of image_enhanced/compressed.", (1, 100), live=True),
    "preview_rate_hz": Setting(
        10.0, "Of image_annotated/compressed; 0 is all.", (0, 1000), live=True
    ),
    "preview_side_px": Setting(960, "The preview's longer side, at most.", (16, 16384), live=True),
    "preview_quality": Setting(70, "The preview's JPEG quality.", (1, 100), live=True),
    "reliability": Setting("auto", "The input's; 'auto' follows it.", choices=RELIABILITIES),
    "range_topic": Setting("", "An altimeter's Range, for positions on a flat seabed."),
    "level_frame": Setting("odom", "A tf frame whose z is vertical, for the altimeter."),
    "target_frame": Setting("", "The tf frame of positions; empty is the camera's."),
    "cameras": Setting((), "Several cameras, as NAME=IMAGE_TOPIC; none means the topic 'image'."),
}
# With several cameras, NAME.mask and so on override these for one of them.
CAMERA = {
    "mask": Setting("", "An image file that is black over the hull and manipulator."),
    "significant_bits": Setting(0, "Of 16-bit input; 0 learns them.", choices=(0, *range(8, 17))),
    "depth_topic": Setting("", "A depth image that is registered to the camera."),
    "camera_info_topic": Setting("", "Empty is camera_info beside the image topic."),
    "port_index": Setting(1.0, "1.34 for a flat port if calibrated in air; else 1.", (1, 2)),
}


def split_pairs(name: str, items: Sequence[str]) -> dict[str, str]:
    pairs = {key.strip(): value.strip() for key, _, value in (i.partition("=") for i in items)}
    if len(pairs) < len(items) or not all([*pairs, *pairs.values()]):
        raise InputError(
            f"The parameter '{name}' needs NAME=VALUE once for each name, not {items}."
        )
    return pairs
