"""Other frameworks' model files as symbols."""

from __future__ import annotations

import importlib.util

from opgraft._core.errors import UnsupportedError


def require_onnx() -> None:
    """To be called before anything in `onnx/` is imported."""
    if importlib.util.find_spec("onnx") is None:
        raise UnsupportedError("ONNX files need onnx; install it with: pip install 'opgraft[onnx]'")
