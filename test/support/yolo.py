"""Tiny graphs with the outputs and notes of YOLO files.

`yolo.onnx` is one of them, for the ROS tests, which have no onnx library.
"""

import numpy as np
import pytest

onnx = pytest.importorskip("onnx", reason="needs the train extra")

NOTES = {"names": "{0: 'fish', 1: 'net'}", "imgsz": "[64, 64]", "task": "detect", "batch": "1"}
# The net's score is the input's mean red, which shows the order and the scale of its colours.
CENTRES = np.float32([[[36], [30], [10], [20], [0], [0]]]), np.float32([[[0]] * 5 + [[1]]])
CORNERS = (
    np.float32([[[31, 20, 41, 40, 0, 1], [0] * 6]]),
    np.float32([[[0, 0, 0, 0, 1, 0], [0] * 6]]),
)


def write_file(path, rows, shape="1, 3, H, W", opset=17, **notes):
    model = onnx.parser.parse_model(
        """
        <ir_version: 8, opset_import: ["" : OPSET]>
        g (float[SHAPE] images) => (float[1, A, B] output0) {
            zero = Constant <value = int64 {0}> ()
            red = Gather <axis = 1> (images, zero)
            mean = ReduceMean <keepdims = 0> (red)
            scores = Mul (mean, where)
            output0 = Add (scores, boxes)
        }""".replace("SHAPE", shape).replace("OPSET", str(opset))
    )
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, rows, ("boxes", "where")))
    return _save(model, path, notes)


def write_rtdetr(path, parts, **notes):
    """One box, whose columns are joined from `parts`. Like older files, it names no head."""
    names = [f"part{index}" for index in range(len(parts))]
    model = onnx.parser.parse_model(
        """
        <ir_version: 8, opset_import: ["" : 17]>
        g (float[1, 3, 64, 64] images) => (float[1, 1, A] output0)
        <float[1, 1, 1, 2] grid = {0, 0}> {
            sample = GridSample (images, grid)
            black = ReduceMean <keepdims = 0> (sample)
            boxes = Add (black, part0)
            output0 = Concat <axis = 2> (boxes, OTHERS)
        }""".replace("OTHERS", ", ".join(names[1:]))
    )
    arrays = (np.float32([[part]]) for part in parts)
    model.graph.initializer.extend(map(onnx.numpy_helper.from_array, arrays, names))
    return _save(model, path, notes)


def _save(model, path, notes):
    onnx.helper.set_model_props(model, {k: v for k, v in (NOTES | notes).items() if v})
    onnx.save(model, path)
    return path
