"""The Stethos agent: samples in, alarms out."""

import os

# ONNX Runtime reads this once, as it loads. Every entry point imports this package first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
