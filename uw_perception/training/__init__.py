"""Networks, losses, the training loop and export: the only importer of torch."""

import os

# At its import, ONNX Runtime would store a device id and start sending reports to its makers.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
