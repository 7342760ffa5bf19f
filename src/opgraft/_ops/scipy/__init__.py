"""Ops whose values are SciPy's own, with gradients in ops. Each module loads when it is needed."""
