"""The bundle, features files, and scoring with ONNX Runtime."""
