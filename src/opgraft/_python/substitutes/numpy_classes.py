"""Substitutes for what in NumPy calls Python from compiled code, or gives no array."""

from __future__ import annotations

import itertools
from typing import Any

import numpy

from opgraft._python.substitutes.table import substitutes


@substitutes("numpy.vectorize.__call__")
def vectorized(self: numpy.vectorize, *args: Any, **kwargs: Any) -> Any:
    if kwargs or self.signature or self.excluded or not callable(self.pyfunc):
        return NotImplemented
    arrays = numpy.broadcast_arrays(*args)
    if not arrays or not arrays[0].size:
        return NotImplemented
    rows = zip(*(x.ravel().tolist() for x in arrays), strict=True)
    # NumPy finds the dtypes by a call on its own scalars, which counts only if it caches.
    trial = [self.pyfunc(*(x.flat[0] for x in arrays))] if self.otypes is None else []
    results = trial[: int(self.cache)]
    results += [self.pyfunc(*row) for row in itertools.islice(rows, len(results), None)]
    is_single = not isinstance(results[0], tuple)
    columns = [results] if is_single else list(zip(*results, strict=True))
    dtypes: Any = self.otypes or [
        numpy.asarray(x).dtype for x in (trial if is_single else trial[0])
    ]
    pairs = zip(columns, dtypes, strict=True)
    outputs = [numpy.array(column, dtype).reshape(arrays[0].shape) for column, dtype in pairs]
    return outputs[0] if is_single else tuple(outputs)


@substitutes("numpy.ndenumerate")
def enumerated(arr: Any) -> Any:
    array = numpy.asarray(arr)
    return ((index, array[index]) for index in itertools.product(*map(range, array.shape)))


@substitutes("numpy.ix_")
def open_mesh(*args: Any) -> Any:
    if not all(isinstance(x, numpy.ndarray) and x.ndim == 1 and x.dtype.kind != "b" for x in args):
        return NotImplemented
    count = len(args)
    return tuple(x[(None,) * i + (...,) + (None,) * (count - i - 1)] for i, x in enumerate(args))


@substitutes("numpy.isclose")
def is_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    if isinstance(a, list | tuple) or isinstance(b, list | tuple) or equal_nan:
        return NotImplemented
    b = b * 1.0
    with numpy.errstate(invalid="ignore"):
        return (abs(a - b) <= atol + rtol * abs(b)) & numpy.isfinite(b) | (a == b)


@substitutes("numpy.allclose")
def all_close(*args: Any, **kwargs: Any) -> Any:
    each = is_close(*args, **kwargs)
    return each if each is NotImplemented else bool(numpy.all(each))
