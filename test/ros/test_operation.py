import itertools
import os
import shutil
import signal

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from sensor_msgs.msg import CompressedImage
from support.commands import wait_until
from support.ros import figures, header, launched
from vision_msgs.msg import Detection2DArray

from uw_perception.frames.encodings import Decoder
from uw_perception.ros.messages import to_image
from uw_perception.runtime.models import open_model

NODE = "/uw/pipeline"
SECONDS = itertools.count(1, 10)
PARAMETERS = """/**:
  ros__parameters:
    hang_timeout_s: 3
    qos_overrides./uw/image_annotated.publisher.reliability: best_effort
"""
# Python runs this in the node. A frame 99 pixels wide then hangs, and one of 98 fails as CUDA does.
FAULTY_BACKEND = """
import sys, time
if "pipeline_node" in sys.orig_argv[1]:
    from uw_perception.errors import BackendError
    from uw_perception.runtime.cpu.predictor import Predictor
    real = Predictor.predict
    def predict(self, image_bgr):
        if image_bgr.shape[1] == 98:
            raise BackendError("CUDA's cudaGraphLaunch failed with cudaErrorIllegalAddress.")
        time.sleep(3600 * (image_bgr.shape[1] == 99))
        return real(self, image_bgr)
    Predictor.predict = predict
"""


@pytest.fixture(scope="module", autouse=True)
def launch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("operation")
    (folder / "sitecustomize.py").write_text(FAULTY_BACKEND)
    (folder / "p.yaml").write_text(PARAMETERS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", f":{folder}".join([os.environ["PYTHONPATH"], ""]))
        with launched(folder, params_file=folder / "p.yaml", backend="cpu") as running:
            yield running


@pytest.fixture
def detect(peer, camera):
    found, publisher = peer.read(Detection2DArray, "/uw/detections"), peer.camera()

    def labels():
        message = to_image(header(next(SECONDS)), camera.view(0).image_bgr)
        return [
            d.results[0].hypothesis.class_id
            for d in peer.ask(publisher, message, found)[0].detections
        ]

    labels.publisher = publisher
    return labels


def test_lifecycle(peer, detect):
    def change(transition):
        return peer.call(
            ChangeState, f"{NODE}/change_state", transition=Transition(id=transition)
        ).success

    assert detect()
    assert not change(Transition.TRANSITION_ACTIVATE)
    assert change(Transition.TRANSITION_DEACTIVATE)
    peer.until(lambda: not detect.publisher.get_subscription_count(), "the node to let go")
    assert change(Transition.TRANSITION_CLEANUP)
    assert peer.call(GetState, f"{NODE}/get_state").current_state.label == "unconfigured"
    assert ("backend", "none") in [(v.key, v.value) for v in peer.until_status("Not active").values]
    assert change(Transition.TRANSITION_CONFIGURE)
    assert change(Transition.TRANSITION_ACTIVATE)
    assert detect()


def test_filters_change_and_models_swap_while_running(peer, detect, tmp_path):
    before = detect()
    assert peer.set(NODE, "classes", ["Echinus", "starfish"]).successful
    assert peer.set(NODE, "class_min_scores", "starfish=1").successful
    assert detect() == [label for label in before if label == "echinus"] != []
    assert "no class shark" in peer.set(NODE, "classes", "shark").reason
    assert peer.set(NODE, "classes", "").successful
    assert peer.set(NODE, "class_min_scores", "").successful

    folder = shutil.copytree(open_model("detector", "default").folder, tmp_path / "other")
    (folder / "card.json").write_text(
        (folder / "card.json").read_text().replace("echinus", "urchin")
    )
    assert peer.set(NODE, "detector", str(folder)).successful
    assert "urchin" in detect()
    for graph in folder.glob("*.onnx"):
        graph.write_bytes(b"")
    assert "damaged" in peer.set(NODE, "detector", str(folder)).reason
    assert "urchin" in detect()
    assert peer.set(NODE, "detector", "default").successful


def test_an_outputs_qos_can_be_overridden(peer):
    def reliabilities():
        publishers = peer.node.get_publishers_info_by_topic("/uw/image_annotated")
        return [each.qos_profile.reliability.name for each in publishers]

    assert peer.until(lambda: "BEST_EFFORT" in reliabilities(), "a best-effort publisher")


def test_the_preview_has_its_own_rate_and_size(peer, camera):
    for name, value in {"preview_rate_hz": 0.001, "preview_side_px": 160}.items():
        assert peer.set(NODE, name, value).successful
    previews = peer.read(CompressedImage, "/uw/image_annotated/compressed")
    found, publisher = peer.read(Detection2DArray, "/uw/detections"), peer.camera()
    frame = to_image(header(1), camera.view(0).image_bgr)
    peer.node.create_timer(0.05, lambda: publisher.publish(frame))
    peer.until(lambda: previews and len(found) > 10, "frames")
    assert [Decoder().decode_message(preview).shape for preview in previews] == [(90, 160, 3)]


def test_diagnostics_tell_when_it_is_blind(peer, camera):
    publisher, scene_bgr = peer.camera(), camera.view(0).image_bgr
    huge = to_image(header(1), scene_bgr)
    huge.width = 20_000
    for text, message in {
        "too dark": to_image(header(1), scene_bgr // 20),
        "too turbid": to_image(header(1), scene_bgr // 40 + 90),
        "over the limit": huge,
        "frozen": to_image(header(1), scene_bgr),
    }.items():
        status = peer.until_status(text, lambda message=message: publisher.publish(message))
        assert status.level == DiagnosticStatus.WARN
    status = peer.until_status("silent")
    values = figures(status)
    assert (status.level, values["backend"]) == (DiagnosticStatus.ERROR, "cpu")
    assert 0 < int(values["frames_bad"]) < int(values["frames_received"])
    assert 50 < int(values["memory_mb"]) < 2000


def test_ids_do_not_repeat_after_a_killed_node_comes_back(peer, camera, launch):
    found, publisher = peer.read(Detection2DArray, "/uw/detections"), peer.camera()

    def ids():
        second = next(SECONDS)
        for tenth in range(10):
            message = to_image(header(second, nanosecond=tenth * 10**8), camera.view(0).image_bgr)
            if given := {d.id for d in peer.ask(publisher, message, found)[0].detections} - {""}:
                return set(map(int, given))
        raise AssertionError("no track was confirmed")

    before, pids = ids(), launch.pids()
    os.kill(pids[-1], signal.SIGKILL)
    wait_until(lambda: launch.pids() != pids, "a new node")
    assert min(ids()) > max(before)


@pytest.mark.parametrize(
    ("width", "cause"), [(98, "cudaErrorIllegalAddress"), (99, "taken over 3 s")]
)
def test_a_failed_or_hung_node_comes_back(peer, detect, launch, width, cause):
    assert detect()
    pids = launch.pids()
    detect.publisher.publish(to_image(header(1), np.zeros((9, width, 3), np.uint8)))
    wait_until(lambda: launch.pids() != pids, "a new node")
    assert cause in launch.log
    assert detect()
