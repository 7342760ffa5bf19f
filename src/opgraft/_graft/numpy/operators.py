"""Official NumPy's functions as operators: finding them, naming them and calling them."""

from __future__ import annotations

import functools
import importlib
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy

from opgraft._core.errors import KindError
from opgraft._operators.conventions import CONSTANTS, FORMER_FUNCTIONS
from opgraft._operators.table import NAMESPACES, SOURCES, Arguments, Nested, Operator, Source

MODULES = {
    "np": "numpy",
    "np.linalg": "numpy.linalg",
    "np.fft": "numpy.fft",
    "special": "scipy.special",
}
UFUNC_METHODS = ("accumulate", "at", "outer", "reduce", "reduceat")
_INDEXERS = ("c_", "mgrid", "ogrid", "r_")
_LEFT_OUT = ("test", "show_config", "show_runtime", "get_include", "matrix", "asmatrix", "bmat")
# How many arrays a symbol stands for, where it is more than one and does not vary.
_OUTPUTS = {
    "histogram": 2,
    "histogram2d": 3,
    "minmax": 2,
    "polydiv": 2,
    "top_k": 2,
    "tril_indices": 2,
    "triu_indices": 2,
    "unique_all": 4,
    "unique_counts": 2,
    "unique_inverse": 2,
}


def _member(namespace: str, name: str) -> Any:
    if namespace not in MODULES or name.startswith("_") or name in _LEFT_OUT:
        return None
    return _unwrapped(getattr(importlib.import_module(MODULES[namespace]), name, None))


def _unwrapped(member: Any) -> Any:
    """With `SCIPY_ARRAY_API=1`, many names in `scipy.special` are wrappers of their ufuncs."""
    inner = getattr(member, "__wrapped__", None)
    return inner if isinstance(inner, numpy.ufunc) else member


def _is_function(member: object) -> bool:
    return callable(member) and not isinstance(member, type)


def official_names(namespace: str) -> list[str]:
    """The functions, classes and constants that NumPy has in one of its namespaces."""
    names = importlib.import_module(MODULES[namespace]).__all__ if namespace in MODULES else ()
    members = ((name, _member(namespace, name)) for name in names)
    former = [*FORMER_FUNCTIONS, *CONSTANTS] if namespace == "np" else []
    return former + [name for name, x in members if x is not None and not inspect.ismodule(x)]


def official_constant(namespace: str, name: str) -> object:
    """A class or constant of NumPy's, or NotImplemented."""
    if namespace == "np" and name in CONSTANTS:
        return CONSTANTS[name]
    member = _member(namespace, name)
    if member is None or _is_function(member) or inspect.ismodule(member) or name in _INDEXERS:
        return NotImplemented
    return member


def official_operator(namespace: str, name: str) -> Operator | None:
    """The operator that runs one of NumPy's functions, even if there is a native one."""
    member = _member(namespace, name)
    if member is not None and name in _INDEXERS:
        return _fallback(member.__getitem__, f"numpy.{name}")
    return _fallback(member, _qualified(member)) if _is_function(member) else None


def is_indexer(namespace: str, name: str) -> bool:
    return namespace == "np" and name in _INDEXERS


def operator_for(function: Callable[..., object]) -> Operator:
    """The operator for a function, ufunc or ufunc method: native if there is one."""
    if str(getattr(function, "__module__", "")).startswith("scipy."):
        from opgraft._graft.numpy import scipy_functions  # Most programs never need it.

        if (package := scipy_functions.package_of(function)) is not None:
            return scipy_functions.scipy_operator(function, package, operator_for)
    return _native(_qualified(function)) or _fallback(function, _qualified(function))


def operator_named(name: str) -> Operator | None:
    """The fallback that a model file names. Only functions known to be numeric are found."""
    from opgraft._graft.numpy.families.registry import MEMBERS  # It loads late.

    owner, _, method = name.rpartition(".")
    path = owner if method in UFUNC_METHODS and owner not in MODULES.values() else name
    module, _, attribute = path.rpartition(".")
    namespace = next((key for key, each in MODULES.items() if each == module), "")
    member = _member(namespace, attribute)
    if isinstance(member, numpy.ufunc):
        function = member if path == name else getattr(member, method)
        return _fallback(function, _qualified(function))
    if name in MEMBERS and name.startswith("numpy.lib.stride_tricks."):
        return _fallback(getattr(numpy.lib.stride_tricks, method), name)
    native = _native(name)
    is_numeric = name in MEMBERS or (native is not None and not native.calls_back)
    return official_operator(namespace, attribute) if is_numeric and path == name else None


def fall_back_to_numpy() -> None:
    """Let official NumPy take the names that the table lacks, and the calls that it cannot."""
    SOURCES.append(Source(official_operator, operator_named))
    for namespace in MODULES:
        for name, operator in NAMESPACES[namespace].items():
            if operator.otherwise is None:
                operator.otherwise = functools.partial(_counterpart, namespace, name)


def _counterpart(namespace: str, name: str) -> Operator:
    operator = official_operator(namespace, name)
    if operator is None:
        raise KindError(f"{name} does not take these arguments")
    return operator


def _native(qualified: str) -> Operator | None:
    module, _, name = qualified.rpartition(".")
    return next(
        (NAMESPACES[key].get(name) for key, each in MODULES.items() if each == module), None
    )


def _qualified(function: Any) -> str:
    name = function.__name__
    if isinstance(getattr(function, "__self__", None), numpy.ufunc):
        return f"{_qualified(function.__self__)}.{name}"
    if isinstance(function, numpy.ufunc) and name == "clip":  # What `numpy.ndarray.clip` calls.
        return "numpy.clip"
    for module in MODULES.values():
        if _unwrapped(getattr(sys.modules.get(module), "__dict__", {}).get(name)) is function:
            return f"{module}.{name}"
    home = getattr(function, "__module__", None)
    return f"{home}.{name}" if home and home not in MODULES.values() else name


@functools.lru_cache(1024)
def _fallback(function: Callable[..., object], name: str) -> Operator:
    from opgraft._graft.numpy.call import Fallback  # It brings all the gradients.

    fallback = Fallback(function, name, _native(name), operator_for)

    def call(*args: Nested, **kwargs: Nested) -> object:
        return fallback(args, kwargs)

    def outputs(arguments: Arguments) -> int:
        short, args = name.removeprefix("numpy."), arguments["args"]
        if short == "unravel_index":
            shape = arguments.get("shape", args[1] if len(args) > 1 else ())
            return len(shape) if isinstance(shape, Sequence) else 1
        if short in ("meshgrid", "ix_"):
            return len(args)
        return _OUTPUTS.get(short) or getattr(function, "nout", 1)

    call.__doc__ = function.__doc__
    return Operator(name, call, outputs, documented=fallback.signature, restate=fallback.restated)
