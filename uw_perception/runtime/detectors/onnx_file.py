"""An ONNX file as ultralytics exports it: its graph, and the notes that describe it."""

import ast
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from uw_perception.errors import ModelError
from uw_perception.runtime.cpu.graph import shared_core

HOW_TO_EXPORT = "export it with: yolo export model=best.pt format=onnx half=True opset=17"
# Field numbers in onnx.proto.
OPSET_IMPORT, DOMAIN, VERSION = 8, 1, 2


class UltralyticsFile:
    """A file of the task 'detect', whose `graph` is reshaped for one image of `input_wh`."""

    def __init__(self, path: Path) -> None:
        try:
            self.content = path.read_bytes()
            self.graph = shared_core().read_model(self.content)
        except OSError as error:
            raise ModelError(f"{path} cannot be read ({error.strerror}).") from error
        except RuntimeError as error:
            raise ModelError(f"{path} is not a whole ONNX file; {HOW_TO_EXPORT}") from error
        try:
            names, (height, width) = (ast.literal_eval(self.note(k)) for k in ("names", "imgsz"))
            self.classes = [str(names[index]) for index in range(len(names))]
            self.input_wh = [int(width), int(height)]
        except (ValueError, SyntaxError, TypeError, LookupError) as error:
            raise ModelError(
                f"{path} lacks the class names and size that the ultralytics package writes "
                f"into its files; {HOW_TO_EXPORT}"
            ) from error
        batch, channels, *_ = self.graph.input(0).get_partial_shape()
        if self.note("task") != "detect" or batch.min_length > 1:
            raise ModelError(
                f"{path} is for the task '{self.note('task')}' in batches of "
                f"{self.note('batch')}; only 'detect' in batches of 1 can be run."
            )
        self.channels = channels.min_length or 3
        if self.channels not in (1, 3):
            raise ModelError(f"{path} takes {self.channels} channels; only 1 or 3 can be given.")
        try:
            self.graph.reshape([1, self.channels, *self.input_wh[::-1]])
        except RuntimeError as error:
            raise ModelError(f"{path} does not take the size in its notes.") from error
        self.operators = {node.get_type_name() for node in self.graph.get_ops()}

    def note(self, key: str) -> str:
        place, graph = ["framework", key], self.graph
        return graph.get_rt_info(place).astype(str) if graph.has_rt_info(place) else "None"

    def output_is(self, rows: int | None, columns: int | None) -> bool:
        """None stands for any length."""
        shape = self.graph.output(0).get_partial_shape()
        return len(shape) == 3 and all(
            length is None or (side.is_static and side.get_length() == length)
            for side, length in ((shape[1], rows), (shape[2], columns))
        )

    @property
    def opset(self) -> int:
        """Read from the protobuf itself: OpenVINO drops it, and a vehicle has no onnx library."""
        fields = _fields(memoryview(self.content))
        imports = (dict(_fields(value)) for number, value in fields if number == OPSET_IMPORT)
        return int(max(i[VERSION] for i in imports if i.get(DOMAIN, b"") in (b"", b"ai.onnx")))


def _fields(message: memoryview) -> Iterator[tuple[int, Any]]:
    """Numbers and values, of a message that holds only integers, texts and other messages."""
    while message:
        key, message = _varint(message)
        value, message = _varint(message)
        has_length = key & 7 == 2
        yield key >> 3, message[:value] if has_length else value
        message = message[value if has_length else 0 :]


def _varint(data: memoryview) -> tuple[int, memoryview]:
    end = next(index for index, byte in enumerate(data) if byte < 128) + 1
    return sum((byte & 127) << 7 * index for index, byte in enumerate(data[:end])), data[end:]
