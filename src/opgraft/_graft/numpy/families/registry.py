"""The table of models, and what they are written with.

A model defines a function of NumPy's again, in plain NumPy code that dispatches to functions with
gradients. It takes a `Known` and then the function's own arguments, among which only those that
need a gradient are opgraft arrays. A parameter annotated `Data` is converted to one regardless.
A model uses either kind of array as NumPy's, so both are typed as `Values`.

It runs during backward on actual values, so it may look at them. It may use NumPy's result for
decisions and locally constant terms, but for nothing else, or higher derivatives would be wrong.
Its results need only the right order of elements: their shapes and dtypes are fitted, and integer
ones at the end may be left out.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, get_args

import numpy

from opgraft._arrays.handle import Handle, unwrap_all, wrap, wrap_all
from opgraft._arrays.host import Values
from opgraft._arrays.promotion import as_array
from opgraft._core.device_data import on_host
from opgraft._core.op import Function
from opgraft._core.types import FLOAT16, FLOAT32, DType, leaves, map_leaves
from opgraft._graft.numpy.fallback import Model

Data = Annotated[Values, "converted"]


class Known(NamedTuple):
    """The official function, and what it returned for this call."""

    function: Callable[..., Any]
    result: Any


class Member(NamedTuple):
    family: str
    model: Callable[..., object]
    # Narrower floats are given to the function as these, and its results are rounded.
    least_float: DType


_SUMMING = ("composition", "linear", "method")
MEMBERS: dict[str, Member] = {}  # By qualified name; a ufunc's method is "numpy.ufunc.reduce".


def models(
    family: str, names: str = "", least_float: DType | None = None
) -> Callable[[Function], Function]:
    """Make a function the model of some of NumPy's, by default of the one with its name."""

    least = least_float or (FLOAT32 if family in _SUMMING else FLOAT16)

    def define(model: Function) -> Function:
        for name in names.split() or [model.__name__.strip("_")]:
            MEMBERS[name if name.startswith("scipy.") else f"numpy.{name}"] = Member(
                family, model, least
            )
        return model

    return define


def on_core_arrays(model: Callable[..., object], function: Callable[..., object]) -> Model:
    """A model as the fallback op calls it."""

    def run(result: object, args: Sequence[object], kwargs: dict[str, object]) -> object:
        args, kwargs = wrap_all((args, kwargs), True)
        signature, converted = _parameters(model)
        try:
            bound = signature.bind(Known(function, result), *args, **kwargs)
        except TypeError:  # NumPy takes an argument that the model does not.
            return NotImplemented
        for name, value in bound.arguments.items():
            if name in converted and value is not None:
                bound.arguments[name] = data(value)
        return unwrap_all(model(*bound.args, **bound.kwargs))

    return run


@functools.cache
def _parameters(model: Callable[..., object]) -> tuple[inspect.Signature, set[str]]:
    """A model's signature, and the names of the parameters that are `Data`."""
    signature = inspect.signature(model, eval_str=True)
    kinds = {name: each.annotation for name, each in signature.parameters.items()}
    return signature, {name for name, kind in kinds.items() if Data in (kind, *get_args(kind))}


def is_tracked(value: object) -> bool:
    """Whether a gradient flows to `value`, or to anything inside it."""
    return any(isinstance(leaf, Handle) and leaf._array.origin() for leaf in leaves(value))


def data(value: object) -> Values:
    """`value` as one opgraft array. Python's floats keep their precision."""
    if isinstance(value, list | tuple) and is_tracked(value):
        return numpy.stack([data(item) for item in value])
    return wrap(as_array(value if isinstance(value, Handle) else numpy.asarray(plain(value))), True)


def plain(value: object) -> Any:
    """`value` with NumPy's arrays in place of opgraft's, for looking at."""
    return map_leaves(
        lambda leaf: on_host(leaf._array.data) if isinstance(leaf, Handle) else leaf, value
    )


def detached(x: Values) -> Values:
    return wrap(as_array(x).detached(), True)


def varying(x: Values) -> Values:
    """Zeros with the gradient of `x`."""
    return x - detached(x)
