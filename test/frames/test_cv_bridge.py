"""Our decoding against cv_bridge's, run by the system's own Python."""

import json
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

from uw_perception.frames.encodings import LAYOUTS, Decoder

PYTHON = "/usr/bin/python3"
ORACLE = """
import json, sys
from cv_bridge import CvBridge
from sensor_msgs.msg import Image
for line in sys.stdin:
    fields = json.loads(line)
    fields["data"] = bytes(fields["data"])
    print(json.dumps(CvBridge().imgmsg_to_cv2(Image(**fields), "bgr8").tolist()))
"""


def test_we_agree_with_cv_bridge():
    if subprocess.run(
        f"{PYTHON} -c 'import cv_bridge'", shell=True, capture_output=True
    ).returncode:
        pytest.skip("needs cv_bridge, from a sourced ROS 2 or Debian's python3-cv-bridge")
    rng, cases = np.random.default_rng(0), []
    # cv_bridge does not know the other YUV layouts in every release.
    layouts = {n: each for n, each in LAYOUTS.items() if n[-1] in "86"} | {
        "yuv422": LAYOUTS["uyvy"]
    }
    for encoding, (channels, size, _) in layouts.items():
        for big in range(size):
            step = 8 * channels * size
            shape = {"width": 8, "height": 6, "step": step, "is_bigendian": big}
            cases.append({**shape, "encoding": encoding, "data": list(rng.bytes(6 * step))})
    lines = "\n".join(map(json.dumps, cases))
    answers = subprocess.check_output([PYTHON, "-c", ORACLE], input=lines, text=True).splitlines()
    for case, answer in zip(cases, answers, strict=True):
        ours = Decoder(16).decode_message(SimpleNamespace(**case | {"data": bytes(case["data"])}))
        # From 16 bits, cv_bridge rounds last and we truncate first.
        allowed = 2 * case["encoding"].endswith("16")
        assert np.abs(ours - np.array(json.loads(answer))).max() <= allowed, case["encoding"]
