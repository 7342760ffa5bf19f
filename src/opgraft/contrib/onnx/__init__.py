"""`mx.onnx`, where MXNet had it first."""

from opgraft.onnx import export_model, get_model_metadata, import_model, import_to_gluon

__all__ = ["export_model", "get_model_metadata", "import_model", "import_to_gluon"]
