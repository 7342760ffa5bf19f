"""The errors that opgraft raises. Each is an `MXNetError` and a fitting built-in."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Iterable
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeVar

import numpy

Method = TypeVar("Method", bound=Callable[..., Any])
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class MXNetError(RuntimeError):
    """The base of every error that opgraft raises."""

    _reason: str | None = None  # The message without its operator, once `blame` has added one.


class ArgumentError(MXNetError, ValueError):
    """An argument has the right type and an unusable value or shape."""


class RequirementError(ArgumentError, AssertionError):
    """An `ArgumentError` where MXNet has an `assert`, which programs catch as such."""


class ZeroDivisorError(ArgumentError, ZeroDivisionError):
    """A sum that must be divided by is zero."""


class OutOfRangeError(MXNetError, IndexError):
    """An index lies outside its array."""


class AxisError(ArgumentError, IndexError):
    """An axis lies outside its array's rank."""


class MixedDevicesError(ArgumentError):
    """The arrays of one call are not all in the same memory."""

    @classmethod
    def of(cls, one: object, other: object) -> MixedDevicesError:
        return cls(
            f"the arrays are on different devices, {one} and {other}; move one with to_device() "
            "or as_in_context()"
        )


class LinAlgError(ArgumentError, numpy.linalg.LinAlgError):
    """A factorization or a solver failed."""


class KindError(MXNetError, TypeError):
    """An argument has an unusable type or dtype."""


class NotNumericError(KindError):
    """Text, dates or Python's objects were given where an array is needed."""


class WrongInputError(KindError, ValueError):
    """A `KindError` where MXNet raises a `ValueError`."""


class OutOfMemoryError(MXNetError, MemoryError):
    """An array could not fit in memory."""


class CheckFailedError(MXNetError):
    """A routine met what only Python can deal with: an error, or an integer past 64 bits."""


class UnsupportedError(MXNetError, NotImplementedError):
    """The request is meaningful, but opgraft does not provide it."""


class MissingGradientError(UnsupportedError):
    """`backward` reached an operator that has no gradient."""


class Location(NamedTuple):
    """A line of the user's program."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def user_location() -> Location:
    """The innermost line on the stack that is neither opgraft's nor NumPy's."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back is not None and _is_library(frame):
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno)


_operator_calls: set[CodeType] = set()


def calls_operator(name: str) -> Callable[[Method], Method]:
    """Decorate a function through which users call an operator, so that its frames bear `name`."""

    def decorate(function: Method) -> Method:
        function.__code__ = function.__code__.replace(co_name=name, co_qualname=name)
        _operator_calls.add(function.__code__)
        return function

    return decorate


def called_operator() -> str | None:
    """The operator that the user's line called. The stack tells, so calls pay nothing for it."""
    name, frame = None, sys._getframe(1)
    while frame.f_back is not None and _is_library(frame):
        if frame.f_code in _operator_calls:
            name = frame.f_code.co_name
        frame = frame.f_back
    return name


def _is_library(frame: FrameType) -> bool:
    if frame.f_code.co_filename.startswith(_PACKAGE):
        return True
    return frame.f_globals.get("__name__", "").partition(".")[0] in ("numpy", "scipy")


def origin_of(error: BaseException) -> Location:
    """The same on the way to where an error was raised."""
    found, step = user_location(), error.__traceback__
    while step is not None:
        if not _is_library(step.tb_frame):
            found = Location(step.tb_frame.f_code.co_filename, step.tb_lineno)
        step = step.tb_next
    return found


_warned: set[tuple[str, Location]] = set()


def warn_once(message: str, location: Location | None = None) -> None:
    """Warn at a line of the user's, the first time that this message arises there."""
    location = location or user_location()
    if (message, location) not in _warned:
        _warned.add((message, location))
        warnings.warn_explicit(message, UserWarning, location.file, location.line)


_run_on_host: set[str] = set()


def warn_of_host_copy(name: str) -> None:
    """Warn, once in a process, that an operator does its work for a GPU on the host."""
    if name not in _run_on_host:
        _run_on_host.add(name)
        warn_once(
            f"{name} has no GPU kernel for this call, so its arrays are copied to the CPU and back"
        )


def settle(error: Exception, note: str) -> Exception:
    """Add a note to `error` and make its wording final, so that `blame` leaves it alone."""
    error.add_note(note)
    error._opgraft_settled = True  # type: ignore[attr-defined]
    return error


def blame(error: Exception, operator: str, operands: Iterable[Any]) -> Exception:
    """Return `error` as an `MXNetError` that names the operator and what it received.

    Blaming again replaces the name, so the outermost call, the one the user wrote, is reported.
    """
    kind = _public_class(error)
    if kind is None or hasattr(error, "_opgraft_settled"):
        return error
    reason = getattr(error, "_reason", None) or str(error).strip()
    arrays = (x for x in operands if _is_numeric(x))
    received = ", ".join(map(describe, arrays))
    blamed = error if isinstance(error, MXNetError) else kind()
    blamed.args = (f"{operator}: {reason}" + (f" (received {received})" if received else ""),)
    blamed._reason = reason
    return blamed.with_traceback(error.__traceback__)


def _is_numeric(value: Any) -> bool:
    dtype = None if isinstance(value, type) else getattr(value, "dtype", None)
    return hasattr(value, "shape") and isinstance(dtype, numpy.dtype | type)


def describe(value: Any) -> str:
    """The dtype and shape of anything that has them, as in ``float32[2, 3]``."""
    stype = getattr(value, "stype", "default")
    storage = "" if stype == "default" else f"{stype} "
    return f"{storage}{numpy.dtype(value.dtype)}[{', '.join(map(str, value.shape))}]"


def _public_class(error: Exception) -> type[MXNetError] | None:
    if isinstance(error, MXNetError):
        return type(error)
    if isinstance(error, numpy.linalg.LinAlgError):
        return LinAlgError
    if isinstance(error, IndexError):
        return AxisError if isinstance(error, ValueError) else OutOfRangeError
    if isinstance(error, ValueError | OverflowError | ZeroDivisionError):
        return ArgumentError
    if isinstance(error, MemoryError):
        return OutOfMemoryError
    return KindError if isinstance(error, TypeError) else None


def no_gradient(name: str, why: str = "") -> MissingGradientError:
    return MissingGradientError(
        f"{name} has no gradient{why}. Call .detach() on its inputs if none is wanted, or attach "
        "one:\n\n"
        "    class Differentiable(mx.autograd.Function):\n"
        "        def forward(self, x):\n"
        "            self.save_for_backward(x)\n"
        f"            return ...  # The call of {name}.\n\n"
        "        def backward(self, grad):\n"
        "            (x,) = self.saved_tensors\n"
        "            return grad * ...  # The derivative at x.\n\n"
        "    y = Differentiable()(x)"
    )
