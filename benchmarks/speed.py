"""CPU time per frame, beside grey world + CLAHE and YOLO nano in the same run."""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np
from heap import keep_frames_in_heap
from yolo_peers import INPUT_HW, NAMES, onnx_file

from uw_perception import Pipeline
from uw_perception.common.arrays import Pixels
from uw_perception.common.hardware import describe_cpu
from uw_perception.enhance.classical import clahe
from uw_perception.frames.sources import open_source
from uw_perception.runtime.cpu.graph import shared_core
from uw_perception.runtime.models import CPU_GRAPH, INT8_GRAPH, open_model

SIZES_WH = ((640, 480), (1280, 720), (1920, 1080), (3840, 2160))
ROUNDS, FRAMES = 9, 12
# Lets the last contender's worker threads stop spinning.
REST_S = 0.15
# Between a camera's frames, caches and cores go cold.
CAMERA_PAUSE_S = 0.03
Job = Callable[[Pixels], object]


def on_each_runtime(name: str, onnx: bytes, tensor: np.ndarray) -> dict[str, Job]:
    """The network alone: no resizing before it, and no suppression after."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    session = onnxruntime.InferenceSession(onnx, providers=["CPUExecutionProvider"])
    feed = {session.get_inputs()[0].name: tensor}
    jobs: dict[str, Job] = {f"{name}, ONNX Runtime": lambda _: session.run(None, feed)}
    core = shared_core()
    native = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    for precision in ("f32", "bf16") if "BF16" in native else ("f32",):
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision}
        request = core.compile_model(core.read_model(onnx), "CPU", settings).create_infer_request()
        request.get_input_tensor().data[:] = tensor
        jobs[f"{name}, OpenVINO {precision}"] = lambda _, r=request: r.infer(share_outputs=True)
    return jobs


def in_int8(name: str, model: object, tensor: np.ndarray) -> dict[str, Job]:
    settings = {"PERFORMANCE_HINT": "LATENCY"}
    request = shared_core().compile_model(model, "CPU", settings).create_infer_request()
    request.get_input_tensor().data[:] = tensor
    return {f"{name}, OpenVINO INT8": lambda _: request.infer(share_outputs=True)}


def quantised(path: Path, tensor: np.ndarray) -> object:
    """By NNCF, as ultralytics does it."""
    # This switches off its reports to an analytics server.
    os.environ["NNCF_CI"] = "1"
    import nncf

    model, preset = shared_core().read_model(path), nncf.QuantizationPreset.MIXED
    return nncf.quantize(model, nncf.Dataset([tensor]), preset=preset, subset_size=1)


def from_frame(network: Job) -> Job:
    """What a detector needs besides: the frame, resized and as planes of floats."""

    def job(image_bgr: Pixels) -> object:
        small_bgr = cv2.resize(image_bgr, INPUT_HW[::-1])
        return network(cv2.dnn.blobFromImage(small_bgr, 1 / 255, swapRB=True))

    return job


def medians_ms(
    jobs: dict[str, Job], frames_bgr: list[Pixels], pause_s: float = 0.0
) -> dict[str, float]:
    """The contenders take turns, so that a slow spell of the machine falls on all of them."""
    samples_ms: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            time.sleep(REST_S)
            job(frames_bgr[-1])
            for frame_bgr in frames_bgr:
                time.sleep(pause_s)
                started_s = time.perf_counter()
                job(frame_bgr)
                samples_ms[name].append((time.perf_counter() - started_s) * 1000)
    return {name: statistics.median(values) for name, values in samples_ms.items()}


def print_medians(title: str, ms: dict[str, float]) -> None:
    print(f"\n{title}")
    for name, value in ms.items():
        print(f"  {name:<40}{value:7.2f}")


def our_jobs() -> dict[str, Job]:
    pipeline, ticks = Pipeline(backend="cpu"), count(1)
    return {
        "enhance and detect": pipeline.process,
        "both, smoothed and tracked": lambda frame: pipeline.process(frame, next(ticks) / 30),
        "detections alone": lambda frame: pipeline.process(frame, want_image=False),
    }


def against_yolo(footage: list[Pixels], peers: Path) -> None:
    """YOLO26n on its fastest runtime, with its resize but with no suppression."""
    frames_bgr = [cv2.resize(frame_bgr, (1920, 1080)) for frame_bgr in footage]
    planes = cv2.dnn.blobFromImage(footage[0], 1 / 255, INPUT_HW[::-1])
    yolo = on_each_runtime("yolo26n", onnx_file(peers, "yolo26n").read_bytes(), planes)
    fastest = min((ms := medians_ms(yolo, footage[:3])), key=ms.__getitem__)
    jobs = our_jobs() | {fastest: from_frame(yolo[fastest])}
    for title, pause_s in (("back to back", 0.0), ("at a camera's pace", CAMERA_PAUSE_S)):
        print_medians(f"1080p, {title}", ms := medians_ms(jobs, frames_bgr, pause_s))
        print("  times as fast:", ", ".join(f"{ms[fastest] / each:.2f}" for each in ms.values()))


def each_size(footage: list[Pixels], _: Path) -> None:
    enhance = Pipeline(detector=None, backend="cpu").process
    jobs = {"enhance": enhance, "grey world + CLAHE": clahe.enhance} | our_jobs()
    for size_wh in SIZES_WH:
        frames_bgr = [cv2.resize(frame_bgr, size_wh) for frame_bgr in footage]
        print_medians("{}×{}".format(*size_wh), medians_ms(jobs, frames_bgr))


def each_network(footage: list[Pixels], peers: Path) -> None:
    small_bgr, ssd = cv2.resize(footage[0], INPUT_HW[::-1]), open_model("detector", "default")
    jobs = on_each_runtime("our SSD", ssd.read(CPU_GRAPH), small_bgr[None])
    jobs |= in_int8("our SSD", ssd.folder / INT8_GRAPH, small_bgr[None])
    planes = cv2.dnn.blobFromImage(small_bgr, 1 / 255)
    for name in NAMES:
        jobs |= on_each_runtime(name, onnx_file(peers, name).read_bytes(), planes)
    jobs |= in_int8("yolo26n", quantised(onnx_file(peers, "yolo26n"), planes), planes)
    print_medians("The network alone", medians_ms(jobs, footage))


def main() -> None:
    parts = {"yolo": against_yolo, "sizes": each_size, "networks": each_network}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", nargs="?", default="sim", help="footage to take frames from")
    parser.add_argument("--peers", type=Path, default=Path(".rig/peers"), help="where YOLO goes")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    a = parser.parse_args()
    keep_frames_in_heap()
    footage = [frame.decode_bgr() for frame in islice(open_source(a.source).frames(), FRAMES)]
    print(f"CPU figures, median ms, on {describe_cpu()}")
    for name in a.only:
        parts[name](footage, a.peers)


if __name__ == "__main__":
    main()
