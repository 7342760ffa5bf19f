"""Loading NumPy. Importing this refuses a release that is too old."""

import os
import sys

# After a product OpenBLAS's threads spin for 2 ** 28 cycles, on the cores that compiled code needs.
# It reads this as it loads, so other processes need not inherit it.
_SPIN = "OPENBLAS_THREAD_TIMEOUT"
_is_chosen = _SPIN in os.environ
IS_SPIN_SHORT = not _is_chosen and "numpy" not in sys.modules
os.environ.setdefault(_SPIN, "21")
try:
    import numpy
finally:
    if not _is_chosen:
        del os.environ[_SPIN]

RELEASE = tuple(int(part) for part in numpy.__version__.split(".")[:2])
OLDEST = (2, 1)

if RELEASE < OLDEST:
    _oldest = ".".join(map(str, OLDEST))
    raise ImportError(
        f"opgraft needs NumPy {_oldest} or later, but {numpy.__version__} is installed; run: pip "
        f"install 'numpy>={_oldest}'. A package that requires Apache's mxnet brings in an old one, "
        "unless opgraft's stand-in, packages/mxnet, is installed first"
    )
