"""Graphs of ops as ONNX files. Only `writing` needs the `onnx` package."""
