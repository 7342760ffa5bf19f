"""`mx.onnx`, where MXNet had it first."""

from opgraft.onnx import export_model

__all__ = ["export_model"]
