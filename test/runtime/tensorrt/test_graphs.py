"""Each shipped graph compiles for TensorRT, and computes what its torch definition does."""

import os
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock, call

import cv2
import numpy as np
import onnx
import pytest
import torch
from support.commands import ROOT, wait_until
from support.fake_gpu import open_session

from uw_perception.detect.detections import score_logits
from uw_perception.detect.letterbox import Letterbox
from uw_perception.enhance.summary import summarise
from uw_perception.errors import BackendError
from uw_perception.runtime.cpu.predictor import Predictor
from uw_perception.runtime.models import (
    CPU_GRAPH,
    GPU_GRAPH,
    PICTURE_GRAPH,
    open_model,
)
from uw_perception.runtime.tensorrt.backend import WIDE_PROFILE
from uw_perception.runtime.tensorrt.builder import build_plan, compile_plan
from uw_perception.training.detector.anchors import decode_xyxy
from uw_perception.training.enhancer.correction import apply_correction
from uw_perception.training.model_files import load_net
from uw_perception.water.camera import SimulatedCamera

ENHANCER, DETECTOR = open_model("enhancer", "default"), open_model("detector", "default")
SIZES_WH = [(1920, 1080), (360, 640), (1001, 333)]


def planes(image_bgr):
    return torch.from_numpy(image_bgr).permute(2, 0, 1)[None].float()


def run(model, name, image_bgr, **inputs):
    return open_session(model.read(name)).run(None, {"frame_bgr": image_bgr[None], **inputs})[0]


@pytest.fixture
def compiler():
    return pytest.importorskip("tensorrt_rtx", reason="needs TensorRT for RTX (x86-64)").__name__


def reserved_bytes(compiler, onnx, profile):
    trt, lines = sys.modules[compiler], []

    class Logger(trt.ILogger):
        def log(self, severity, message):
            lines.append(message)

    compile_plan(trt, Logger(), onnx, profile)
    sizes = re.findall(r"Total (?:Activation|Weights) Memory: (\d+)", "\n".join(lines))
    assert len(sizes) == 2
    return sum(map(int, sizes))


def test_the_default_engines_compile_within_70_mb(compiler):
    correcting = reserved_bytes(compiler, ENHANCER.read(GPU_GRAPH), WIDE_PROFILE)
    # Anything more would be a copy of the frame, which also has to be written and read.
    assert correcting < 1e5
    assert reserved_bytes(compiler, DETECTOR.read(GPU_GRAPH), ()) < 69e6


def test_waternet_compiles(compiler):
    onnx = open_model("enhancer", "waternet").read(PICTURE_GRAPH)
    assert len(build_plan(onnx, ((16, 16, 12), (64, 64, 12), (640, 640, 12)), compiler)) > 1000


def test_tensorrt_8_gets_fp16_only_where_the_graph_has_it():
    trt = MagicMock(NetworkDefinitionCreationFlag=SimpleNamespace(EXPLICIT_BATCH=0))

    def layer(*dtypes):
        first, second = (SimpleNamespace(dtype=dtype) for dtype in dtypes)
        ends = {"get_input": lambda _: first, "get_output": lambda _: second}
        return SimpleNamespace(num_inputs=1, num_outputs=1, type=None, precision=None, **ends)

    builder = trt.Builder.return_value
    network, config = builder.create_network.return_value, builder.create_builder_config()
    builder.build_serialized_network.return_value = b"plan"
    layers = [layer(trt.float32, trt.float32), layer(trt.float32, trt.float16)]
    network.get_layer = layers.__getitem__
    for network.num_layers, has_fp16 in ((1, False), (2, True)):
        assert compile_plan(trt, None, b"", ()) == b"plan"
        assert (call(trt.BuilderFlag.FP16) in config.set_flag.call_args_list) == has_fp16
    builder.create_network.assert_called_with(1)
    assert [each.precision for each in layers] == [trt.float32, None]


def test_a_signal_ends_a_build_and_its_child_without_a_traceback(tmp_path):
    (tmp_path / "slow.py").write_text(
        "import os, time; open(__file__ + '.pid', 'w').write(str(os.getpid())); time.sleep(99)"
    )
    program = """if True:
        from uw_perception.common.signals import exit_after
        from uw_perception.runtime.tensorrt.builder import build_plan
        exit_after(lambda: build_plan(b"", (), "slow"), 130)"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", program], cwd=ROOT, env=environment, stderr=subprocess.PIPE
    ) as process:
        child = wait_until(
            lambda: "".join(p.read_text() for p in tmp_path.glob("*.pid")), "the build"
        )
        process.terminate()
        assert (process.stderr.read(), process.wait()) == (b"", 130)
    status = Path("/proc", child, "status")
    wait_until(lambda: not status.exists() or "zombie" in status.read_text(), "the child to end")


def test_the_compiler_can_refuse(compiler):
    turns_uint8 = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        g (uint8[1, H, W, 3] frame_bgr) => (uint8[1, 3, H, W] y)
        { y = Transpose <perm = [0, 3, 1, 2]> (frame_bgr) }""")
    with pytest.raises(BackendError, match="could not build"):
        build_plan(turns_uint8.SerializeToString(), (), compiler)


@pytest.mark.parametrize("size_wh", SIZES_WH)
@torch.no_grad()
def test_the_enhancers_graphs_match_torch(size_wh):
    image_bgr = SimulatedCamera(size_wh).view(0).image_bgr
    correction = load_net(ENHANCER)(torch.from_numpy(summarise(image_bgr))[None])
    predicted = Predictor(ENHANCER).predict(image_bgr)[None]
    assert np.allclose(predicted, correction, atol=1e-3)

    expected = apply_correction(planes(image_bgr) / 255, correction)[0].permute(1, 2, 0) * 255
    enhanced_bgr = run(ENHANCER, GPU_GRAPH, image_bgr, correction=predicted)[0]
    assert np.abs(enhanced_bgr - expected.numpy()).max() <= 2


@pytest.mark.parametrize("size_wh", SIZES_WH)
@torch.no_grad()
def test_the_detectors_graphs_match_torch(size_wh):
    # Slightly blurred, so that rounding in the resize does not stand in for an error.
    image_bgr = cv2.blur(SimulatedCamera(size_wh).view(0).image_bgr, (2, 2))
    letterbox = Letterbox.fit(size_wh, DETECTOR.card.input_wh)
    input_bgr = np.empty((*DETECTOR.card.input_wh[::-1], 3), np.uint8)
    letterbox.paste(letterbox.scale(image_bgr), input_bgr)
    output = load_net(DETECTOR).eval()(planes(input_bgr))
    scores, class_ids = output.logits[0].softmax(-1)[:, 1:].max(-1)
    boxes_xyxy = decode_xyxy(output.offsets[0], output.anchors_cxcywh)
    expected = torch.column_stack([boxes_xyxy, scores, class_ids])[scores > 0.5].numpy()
    assert len(expected)

    for name, limits in [(CPU_GRAPH, [0.01] * 4 + [1e-4, 0]), (GPU_GRAPH, [1] * 4 + [0.05, 0])]:
        rows = score_logits(run(DETECTOR, name, input_bgr)[0], 0.1)
        assert (np.abs(expected[:, None] - rows) <= limits).all(2).any(1).all()
