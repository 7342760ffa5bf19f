"""The ops that only sparse arrays need, and sparse kernels for the other ops.

An elementwise op needs no entry here to keep zeros sparse; see `_core.storage`. In a product or a
quotient, an element that is not stored stays zero even beside an infinity or a NaN.
"""

from opgraft._ops.sparse import arithmetic, formats, products, rows, selection

__all__ = ["arithmetic", "formats", "products", "rows", "selection"]
