"""YOLO nano as ONNX: untrained to be timed beside us, or trained here to be scored.

ultralytics is AGPL, so it goes into a folder of its own and runs only in a child process.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path

NAMES = ("yolo11n", "yolo26n")
INPUT_HW = (384, 640)
CLASS_COUNT = 4
# Without dependencies, as torch is already here and must not be fetched again.
INSTALLS = (("--no-deps", "ultralytics", "lap"), ("matplotlib", "polars", "psutil", "requests"))


def child_environment() -> dict[str, str]:
    """For a child that runs in the peers' folder. CI switches OpenVINO's telemetry off."""
    own = {
        "YOLO_CONFIG_DIR": ".",
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "CI": "true",
    }
    return os.environ | own | {"PYTHONPATH": f"site:{Path(__file__).resolve().parent}"}


def _in_child(folder: Path, call: str) -> None:
    for packages in () if (folder / "site" / "polars").exists() else INSTALLS:
        pip = [sys.executable, "-m", "pip", "install", "-q", "--target", folder / "site"]
        subprocess.run([*pip, *packages], check=True)
    command = [sys.executable, "-c", f"import yolo_peers; yolo_peers.{call}"]
    subprocess.run(command, cwd=folder, env=child_environment(), check=True)


def openvino_folder(folder: Path) -> Path:
    """YOLO26n, as ultralytics exports it for its own commands."""
    if not (model := folder / "yolo26n_openvino_model").exists():
        _in_child(folder, "_export('yolo26n', 'openvino')")
    return model


def onnx_file(folder: Path, name: str) -> Path:
    if not (path := folder / f"{name}.onnx").exists():
        _in_child(folder, f"_export({name!r})")
    return path


def _export(name: str, form: str = "onnx") -> None:
    import torch
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    # Speed does not depend on the weights, once batch norm keeps activations in a normal range.
    yolo = YOLO(f"{name}.yaml")
    net = DetectionModel(f"{name}.yaml", nc=CLASS_COUNT, verbose=False)
    net.args, net.task = yolo.model.args, "detect"
    for layer in net.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        net.train()(torch.rand(2, 3, *INPUT_HW))
    yolo.model = net
    settings = {"simplify": False, "opset": 17} if form == "onnx" else {}
    yolo.export(format=form, imgsz=INPUT_HW, **settings)


def _train(minutes: float) -> None:
    from ultralytics import YOLO

    # Its defaults suit days on a GPU. Small batches, a short warm-up and frames with no padding
    # give it the most steps in the time.
    YOLO("yolo11n.yaml").train(
        data="data/data.yaml", time=minutes / 60, device="cpu", rect=True, batch=4, nbs=4,
        warmup_epochs=0.3, cache="ram", val=False, plots=False, save_dir="trained", exist_ok=True,
    )  # fmt: skip
    YOLO("trained/weights/last.pt").export(format="onnx", imgsz=INPUT_HW, simplify=False, opset=17)


def main() -> None:
    parser = argparse.ArgumentParser(description="Train YOLO11n from random weights.")
    parser.add_argument("data", type=Path, help="a YOLO dataset")
    parser.add_argument("--minutes", type=float, default=15.0)
    parser.add_argument("--peers", type=Path, default=Path(".rig/peers"), help="where YOLO goes")
    a = parser.parse_args()
    # ultralytics writes its caches into the dataset.
    shutil.copytree(a.data, a.peers / "data", copy_function=shutil.copyfile, dirs_exist_ok=True)
    _in_child(a.peers, f"_train({a.minutes})")
    print(f"Wrote {a.peers / 'trained' / 'weights' / 'last.onnx'}")


if __name__ == "__main__":
    main()
