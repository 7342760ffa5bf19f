"""Models as ONNX files. This needs the extra `onnx`."""

from opgraft.onnx._exporting import export, export_model
from opgraft.onnx._importing import get_model_metadata, import_model, import_to_gluon

__all__ = ["export", "export_model", "get_model_metadata", "import_model", "import_to_gluon"]
