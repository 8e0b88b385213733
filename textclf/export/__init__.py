"""Writes a model as one ONNX graph, from code points to labels."""
