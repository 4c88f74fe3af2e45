"""The model bundle, scoring with ONNX Runtime, and closed-form learning."""
