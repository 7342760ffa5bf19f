"""MXNet's `CustomOp` and `CustomOpProp`."""
