"""The ops that only sparse arrays need, and sparse kernels for the other ops.

An elementwise op needs no entry here to keep zeros sparse; see `_core.storage`.
"""

from opgraft._ops.sparse import formats

__all__ = ["formats"]
