"""The base of opgraft's errors."""

from opgraft._core.errors import MXNetError

__all__ = ["MXNetError"]
