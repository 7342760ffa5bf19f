"""Graphs of ops as ONNX files. Only `writing` needs the `onnx` package."""

from __future__ import annotations

from types import ModuleType

from opgraft._core.errors import UnsupportedError


def require_onnx() -> ModuleType:
    """The `onnx` package. Call this before loading the importer's modules, which need it."""
    try:
        import onnx
    except ImportError:
        raise UnsupportedError(
            "ONNX files need onnx; install it with: pip install 'opgraft[onnx]'"
        ) from None
    return onnx
