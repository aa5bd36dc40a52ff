"""YOLO nano as ONNX, to be timed beside us.

ultralytics is AGPL, so it goes into a folder of its own and runs only in a child process.
"""

import os
import subprocess
import sys
from pathlib import Path

NAMES = ("yolo11n", "yolo26n")
INPUT_HW = (384, 640)
CLASS_COUNT = 4
# Without dependencies, as torch is already here and must not be fetched again.
INSTALLS = (("--no-deps", "ultralytics"), ("matplotlib", "psutil", "requests"))


def onnx_files(folder: Path) -> dict[str, Path]:
    files = {name: folder / f"{name}.onnx" for name in NAMES}
    if not all(path.exists() for path in files.values()):
        for packages in INSTALLS:
            pip = [sys.executable, "-m", "pip", "install", "-q", "--target", folder / "site"]
            subprocess.run([*pip, *packages], check=True)
        own = {"PYTHONPATH": "site", "YOLO_CONFIG_DIR": ".", "YOLO_OFFLINE": "true"}
        own["YOLO_AUTOINSTALL"] = "false"
        subprocess.run([sys.executable, __file__], cwd=folder, env=os.environ | own, check=True)
    return files


def _export(name: str) -> None:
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
    yolo.export(format="onnx", imgsz=INPUT_HW, simplify=False, opset=17)


if __name__ == "__main__":
    for each in NAMES:
        _export(each)
