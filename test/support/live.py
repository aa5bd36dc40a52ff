"""Real senders on loopback: ffmpeg for RTP, and GStreamer's RTSP server."""

import socket
import subprocess
from contextlib import contextmanager

import pytest

USER, PASSWORD = "pilot", "s3cr3t-Pw"
# For the system's Python, which has GStreamer's bindings.
RTSP_SERVER = """
import sys, gi
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer as Rtsp
port, rtp_port, user, password = sys.argv[1:]
Gst.init(None)
server, factory = Rtsp.RTSPServer(address="127.0.0.1", service=port), Rtsp.RTSPMediaFactory()
factory.set_launch(f"( udpsrc address=127.0.0.1 port={rtp_port} caps=application/x-rtp,"
    "media=video,clock-rate=90000,encoding-name=H264 ! rtph264depay ! rtph264pay name=pay0 )")
factory.set_shared(True)
auth, token, allowed = Rtsp.RTSPAuth(), Rtsp.RTSPToken(), Rtsp.RTSPPermissions()
token.set_string("media.factory.role", "viewer")
auth.add_basic(Rtsp.RTSPAuth.make_basic(user, password), token)
for action in ("access", "construct"):
    allowed.add_permission_for_role("viewer", f"media.factory.{action}", True)
factory.set_permissions(allowed)
server.set_auth(auth)
server.get_mount_points().add_factory("/cam", factory)
assert server.attach(None)
print("ready", flush=True)
GLib.MainLoop().run()
"""


def free_port(kind=socket.SOCK_DGRAM):
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def _running(*command):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def rtp_sender(clip, port):
    """The clip as H.264, over and over at its own pace, as a BlueROV2 sends it."""
    return _running(
        "ffmpeg", "-v", "error", "-nostdin", "-re", "-stream_loop", -1, "-i", clip, "-g", 10,
        "-c:v", "libx264", "-preset", "veryfast", "-tune", "zerolatency", "-threads", 1,
        "-f", "rtp", "-rtpflags", "skip_rtcp",
        f"rtp://127.0.0.1:{port}?localaddr=127.0.0.1",
    )  # fmt: skip


@contextmanager
def rtsp_server(clip, port):
    """Serves the clip at `rtsp_url(port)`."""
    rtp_port = free_port()
    server = _running("/usr/bin/python3", "-I", "-c", RTSP_SERVER, port, rtp_port, USER, PASSWORD)
    with server as process, rtp_sender(clip, rtp_port):
        if not process.stdout.readline():
            pytest.skip("needs gir1.2-gst-rtsp-server-1.0, python3-gi, gstreamer1.0-plugins-good")
        yield


def rtsp_url(port, password=PASSWORD):
    return f"rtsp://{USER}:{password}@127.0.0.1:{port}/cam"


def write_sdp(path, port):
    path.write_text(f"v=0\nc=IN IP4 127.0.0.1\nm=video {port} RTP/AVP 96\na=rtpmap:96 H264/90000\n")
    return path
