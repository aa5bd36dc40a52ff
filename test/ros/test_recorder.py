import signal
import subprocess
import sys
from itertools import count

from sensor_msgs.msg import CompressedImage
from support.commands import ROOT
from support.ros import header
from support.video import annex_b_packets, number_in

from uw_perception.frames.sources import open_source

RECORDER = "from uw_perception.ros.main import recorder_node; recorder_node()"


def test_an_h264_topic_is_recorded_with_its_own_times_until_a_hangup(tmp_path, peer):
    packets, path, numbers = annex_b_packets(tmp_path), tmp_path / "a.mp4", count()
    camera = peer.camera(CompressedImage, "/image")

    def is_recording():
        number = next(numbers)
        # Steps of 0.9 s and 1.1 s in turn.
        stamped = header(100 + number, nanosecond=number % 2 * 10**8)
        camera.publish(CompressedImage(header=stamped, format="h264", data=packets[number % 40]))
        return path.exists() and path.stat().st_size > 10_000

    command = [sys.executable, "-c", RECORDER, "--ros-args", "-p", f"path:={path}"]
    with subprocess.Popen(command, cwd=ROOT) as recorder:
        try:
            peer.until(is_recording, "the recording")
            recorder.send_signal(signal.SIGHUP)
            assert recorder.wait(60) == 0
        finally:
            recorder.kill()
    frames = list(open_source(str(path)).frames())[:4]
    assert [frame.stamp_ns // 10**8 for frame in frames] == [0, 11, 20, 31]
    assert [number_in(frame.decode_bgr()) % 10 for frame in frames] == [0, 1, 2, 3]
