"""The errors that MXNet keeps here."""

from opgraft._core.errors import MXNetError

__all__ = ["InternalError", "MXNetError"]


class InternalError(MXNetError):
    """A fault in a library, as opposed to one in its use."""
