"""What is known about the code in a module, and so what becomes of a call into it."""

from __future__ import annotations

import dataclasses
import functools
import sys
from enum import Enum, auto
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy


class Trust(Enum):
    FOLLOWED = auto()  # It is rewritten in its turn.
    OURS = auto()  # It tells a trace what it depends on.
    NUMPY = auto()  # It has an operator.
    PURE = auto()  # Its result follows from its arguments, which it leaves alone.
    REPORTING = auto()  # It only shows things.
    OPAQUE = auto()  # It might do anything.


def _each(trust: Trust, names: str, prefix: str = "") -> dict[str, Trust]:
    return {prefix + name: trust for name in names.split()}


# A module is like the nearest package around it. Any other of Python's own is opaque, and any other
# that is written in Python is followed.
_TRUST = {
    **_each(
        Trust.PURE,
        """builtins math cmath operator _operator itertools functools _functools collections
        _collections re _sre json string enum typing types abc _abc copy
        dataclasses fractions decimal statistics numbers textwrap inspect _struct unicodedata
        pydantic""",
    ),
    **_each(Trust.REPORTING, "logging warnings _warnings pprint"),
    **_each(Trust.FOLLOWED, "collections.abc contextlib os numpy.polynomial"),
    **_each(Trust.FOLLOWED, "opgraft._python.substitutes"),
    **_each(Trust.NUMPY, "numpy"),
    **_each(Trust.NUMPY, "linalg special signal ndimage fft spatial.distance", "scipy."),
    **_each(Trust.OPAQUE, "numpy.random numpy.testing numpy.ma scipy"),
    # Most of their work is done by compiled code, so following them would only take time.
    **_each(
        Trust.OPAQUE, "PIL cv2 h5py jax matplotlib numba pandas sklearn sympy torch tqdm xarray"
    ),
    **_each(Trust.OURS, "opgraft"),
    # These keep state in Python, just as a user's code does.
    **_each(
        Trust.FOLLOWED,
        """callback gluon.data gluon.trainer image io kvstore lr_scheduler metric module monitor
        optimizer recordio""",
        "opgraft.",
    ),
    **_each(Trust.OURS, "opgraft.optimizer._fused"),
    **_each(Trust.OPAQUE, "_formats _arrays.files engine profiler", "opgraft."),
}


@functools.lru_cache(4096)
def _of_module(name: str) -> Trust:
    if name.startswith("namedtuple_"):
        return Trust.PURE
    if name in _TRUST:
        return _TRUST[name]
    if package := name.rpartition(".")[0]:
        return _of_module(package)
    return Trust.OPAQUE if name in sys.stdlib_module_names else Trust.FOLLOWED


def trust_in(thing: Any) -> Trust:
    """That in a function, a class, or an object's class."""
    if type(thing) is FunctionType:
        home = thing.__globals__.get("__name__") or "__main__"
        is_wrapped = all(x.startswith("scipy.") for x in (home, str(thing.__module__)))
        return _of_module(thing.__module__ if is_wrapped else home)  # SciPy decorates its own.
    if isinstance(thing, numpy.ufunc):
        is_users = all("O" in signature for signature in thing.types)
        return Trust.OPAQUE if is_users else Trust.NUMPY
    if isinstance(thing, type):
        return _of_module(str(thing.__module__))
    if (owner := getattr(thing, "__self__", None)) is None:
        owner = getattr(thing, "__objclass__", None)
    if owner is not None and not isinstance(owner, ModuleType):
        trust = trust_in(owner if isinstance(owner, type | numpy.ufunc) else type(owner))
    else:
        trust = _of_module(str(getattr(thing, "__module__", None) or type(thing).__module__))
    return Trust.OPAQUE if trust is Trust.FOLLOWED else trust  # It has no Python to follow.


def stock_class(cls: type) -> Any:
    """The nearest of its bases that is not the user's."""
    return next(base for base in cls.__mro__ if trust_in(base) is not Trust.FOLLOWED)


def only_validates(thing: Any) -> bool:
    """Whether it is a model of pydantic's, which checks its arguments' classes or converts them."""
    return isinstance(thing, type) and stock_class(thing).__module__.startswith("pydantic.")


def member_of(cls: type, name: str) -> Any:
    """What a class or its bases define under `name`, or None."""
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)


def followed_method(cls: type, name: str) -> FunctionType | None:
    """A method such as `__add__`, if Python would run code of the user's for it."""
    method = member_of(cls, name)
    if type(method) is not FunctionType or trust_in(method) is not Trust.FOLLOWED:
        return None
    is_generated = dataclasses.is_dataclass(cls) and is_generated_code(method)
    return None if is_generated else method


def is_users_function(x: Any) -> bool:
    if type(x) not in (FunctionType, MethodType, functools.partial):
        return False
    return trust_in(getattr(x, "__func__", None) or getattr(x, "func", x)) is Trust.FOLLOWED


def is_generated_code(function: FunctionType) -> bool:
    """Whether `dataclasses` wrote it."""
    inner = getattr(function, "__wrapped__", function)
    return (
        inner.__code__.co_filename == "<string>" and "__create_fn__" in inner.__code__.co_qualname
    )
