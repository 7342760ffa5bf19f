"""Models as ONNX files. This needs the extra `onnx`."""

from opgraft.onnx._exporting import export, export_model

__all__ = ["export", "export_model"]
