"""ONNX models, under their older names."""

from opgraft.onnx import get_model_metadata, import_model, import_to_gluon

__all__ = ["get_model_metadata", "import_model", "import_to_gluon"]
