"""Pretrained text encoders, run in ONNX Runtime."""
