"""Between NumPy and the public arrays, for the code that loads data or lends it."""

from __future__ import annotations

from typing import Any

import numpy

from opgraft._arrays.handle import wrap
from opgraft._arrays.mode import mode
from opgraft._core.array import from_host
from opgraft._core.device import HOST
from opgraft._core.errors import KindError

Values = numpy.ndarray


def values_of(data: object) -> Values:
    """Any array or nested list as a NumPy array, which must not be written to."""
    return data.asnumpy() if hasattr(data, "asnumpy") else numpy.asarray(data)


def read_only(data: object) -> Values:
    view = numpy.asarray(data).view()
    view.flags.writeable = False
    return view


def adopted(values: Values) -> Any:
    """Loaded values, with their dtype, as the class of array that NumPy mode chooses."""
    if values.dtype.kind not in "biufc":
        raise KindError(f"an array holds numbers, not {values.dtype}")
    return wrap(
        from_host(values if mode.shape else numpy.atleast_1d(values), None, HOST), mode.array
    )
