"""Whether ROS is held to this machine. The launch file asks too, so this needs no library."""

import os


def discovery_is_localhost_only() -> bool:
    discovery = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE", "").upper()
    return os.environ.get("ROS_LOCALHOST_ONLY") == "1" or discovery in ("LOCALHOST", "OFF")
