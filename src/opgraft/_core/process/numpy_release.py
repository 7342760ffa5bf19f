"""Which NumPy is installed. Importing this refuses one that is too old."""

import numpy

RELEASE = tuple(int(part) for part in numpy.__version__.split(".")[:2])
OLDEST = (2, 1)

if RELEASE < OLDEST:
    _oldest = ".".join(map(str, OLDEST))
    raise ImportError(
        f"opgraft needs NumPy {_oldest} or later, but {numpy.__version__} is installed; run: pip "
        f"install 'numpy>={_oldest}'. A package that requires Apache's mxnet brings in an old one, "
        "unless opgraft's stand-in, packages/mxnet, is installed first"
    )
