"""ONNX models. These functions need the package `onnx`: `pip install 'opgraft[onnx]'`."""

from opgraft.onnx._importing import get_model_metadata, import_model, import_to_gluon

__all__ = ["get_model_metadata", "import_model", "import_to_gluon"]
