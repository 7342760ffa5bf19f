"""A call of one of SciPy's solvers as an op, whose results have no gradient yet."""

from __future__ import annotations

import copy
import inspect
import itertools
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from typing import Any

import numpy

from opgraft._core.array import Array, apply, box, quietly
from opgraft._core.op import Op, missing_gradient
from opgraft._core.state import state
from opgraft._core.types import DYNAMIC, OBJECT, TensorType
from opgraft._graph.interpret import TypeChangedError
from opgraft._graph.script import is_same
from opgraft._python.aids import unfollowed
from opgraft._python.lifted import Lifted, LiftedNumber, is_known, seen
from opgraft._python.operands import mapped, use, with_twins
from opgraft._python.substitutes.table import found_at, substitutes
from opgraft._python.trees import Structure, flatten, unflatten
from opgraft._transforms.solvers.callbacks import Callback, as_array

# Integers in the results that vary from call to call. Any other says how the solver ended.
_COUNTS = {"function_calls", "iterations", "last", "neval", "nfev", "nit", "njev", "nlu"}


class Official:
    """One call. Its `arguments` are SciPy's, by name, and become inputs, callbacks or options."""

    def __init__(
        self, name: str, solver: Callable[..., Any], bound: inspect.BoundArguments
    ) -> None:
        self.name, self._solver, self.session = name, solver, state.session
        self.arguments: dict[str, Any] = dict(bound.arguments)
        for parameter in bound.signature.parameters.values():
            if parameter.kind is parameter.VAR_KEYWORD:
                self.arguments |= self.arguments.pop(parameter.name, {})
        self.inputs: dict[str, Array] = {}
        self.callbacks: list[Callback] = []
        self.options: dict[str, Any] = {}
        # For the arguments that hold callbacks: how to make each of all the raw functions.
        self._makers: dict[str, Callable[[Sequence[Any]], Any]] = {}

    def take_inputs(self, *names: str) -> bool:
        """Those of the arguments that were given. False unless they are all real."""
        for name in names:
            if self.arguments.get(name) is not None:
                array = as_array(self.session, self.arguments.pop(name))
                if array is None or array.dtype.kind == "c":
                    return False
                self.inputs[name] = array
        return True

    def take_args(self) -> tuple[Any, ...]:
        """What the callbacks get after the point. Anything but a tuple is one argument."""
        args = self.arguments.pop("args", ())
        return args if isinstance(args, tuple) else (args,)

    def take_callbacks(self, args: Sequence[Any], *names: str) -> Callback:
        """Those of the arguments that are functions. It gives the first."""
        first = len(self.callbacks)
        for name in names:
            if callable(self.arguments.get(name)):
                position = len(self.callbacks)
                self.callbacks.append(Callback(self.name, self.arguments[name], args))
                self.replace(name, lambda functions, position=position: functions[position])  # type: ignore[misc]
        return self.callbacks[first]

    def replace(self, name: str, make: Callable[[Sequence[Any]], Any]) -> None:
        del self.arguments[name]
        self._makers[name] = make

    def solve(self, varying: Collection[str] = ()) -> Any:
        """SciPy's result, with lifted arrays. The `varying` fields differ in their last length."""
        session = self.session
        self.options = use(session, mapped(session, with_twins(session, self.arguments), _option))
        data = [x.data for x in self.inputs.values()]
        result = quietly(self._call, [callback.explore for callback in self.callbacks], data)
        counts = [len(callback.parameters) for callback in self.callbacks]
        structure, leaves, outputs = _taken_apart(result)
        kinds = [type(x) if _is_data(x) else x for x in leaves]
        is_varying = [any(x is result[key] for key in varying) for x in leaves if _is_data(x)]
        types = [
            TensorType((*x.shape[:-1], DYNAMIC) if varies else x.shape, x.dtype)
            for x, varies in zip(outputs, is_varying, strict=True)
        ]
        pending = [outputs]

        def kernel(*operands: Any) -> list[Any]:
            if pending:
                return pending.pop()
            supply = iter(operands)
            inputs = list(itertools.islice(supply, len(data)))
            pairs = zip(self.callbacks, counts, strict=True)
            functions = [f.bound(list(itertools.islice(supply, count))) for f, count in pairs]
            again, leaves, outputs = _taken_apart(self._call(functions, inputs))
            if not (again == structure and all(map(_is_like, leaves, kinds))) or not all(
                map(_fits, outputs, types)
            ):
                raise TypeChangedError(f"{self.name} ends otherwise than when it was traced")
            return outputs

        advice = "Only its answer has one, and not for every option."
        where = f"This result of {self.name} (called at {self.callbacks[0].location})"
        op = Op(self.name, kernel, lambda *_: types, missing_gradient(where, advice), multiple=True)
        op.opaque = "it is SciPy's own"
        operands = [*self.inputs.values(), *(x for f in self.callbacks for x in f.parameters)]
        for length in itertools.chain(*(x.shape for x in operands)):
            int(length)  # The callbacks' graphs hold for no other.
        supply = iter(apply(op, operands, {}))
        return unflatten(
            structure, (_lifted(next(supply), x) if _is_data(x) else x for x in leaves)
        )

    def close(self) -> None:
        for callback in self.callbacks:
            callback.close()
        self.session, self.arguments = None, {}
        self.inputs = dict.fromkeys(self.inputs)  # type: ignore[assignment]

    def _call(self, functions: Sequence[Any], data: Sequence[Any]) -> Any:
        inputs = {name: x.copy()[()] for name, x in zip(self.inputs, data, strict=True)}
        callbacks = {name: make(functions) for name, make in self._makers.items()}
        return self._solver(**inputs, **callbacks, **self.options)


def solver(*paths: str) -> Callable[[Callable[[Official], Any]], Callable[[Official], Any]]:
    """Decorate what makes a call of these solvers, or returns `NotImplemented` before it solves."""

    def define(make: Callable[[Official], Any]) -> Callable[[Official], Any]:
        for path in paths:
            substitutes(path)(_substitute(path, make))
        return make

    return define


def _substitute(path: str, make: Callable[[Official], Any]) -> Callable[..., Any]:
    @unfollowed
    def substitute(*args: Any, **kwargs: Any) -> Any:
        function = found_at(path)
        try:
            bound = inspect.signature(function).bind(*args, **kwargs)
        except TypeError:
            return NotImplemented
        if not callable(next(iter(bound.arguments.values()))):
            return NotImplemented
        with closing(Official(path, function, bound)) as call:
            return make(call)

    return substitute


def with_array(handle: Lifted, array: Array) -> Lifted:
    """`array` in the place of one of the results."""
    array.buffer.is_scalar = handle._array.buffer.is_scalar
    return type(handle)._of(array)


def _option(x: Any) -> Any:
    return copy.copy(seen(x))


def _taken_apart(result: Any) -> tuple[Structure, list[Any], list[Any]]:
    """The structure of a result, its leaves, and the raw data of those that the op gives."""
    for part in result if isinstance(result, tuple) else [result]:
        for key in _COUNTS.intersection(part) if isinstance(part, dict) else ():
            part[key] = _Count(part[key])
    structure, leaves, _ = flatten(result)
    outputs = [box(x) if callable(x) else numpy.asarray(x) for x in leaves if _is_data(x)]
    return structure, leaves, outputs


class _Count(int):
    __slots__ = ()


def _is_data(x: object) -> bool:
    """A function among the results, such as an interpolant, is boxed."""
    return isinstance(x, numpy.ndarray | numpy.inexact | float | _Count) or callable(x)


def _is_like(leaf: object, kind: object) -> bool:
    return type(leaf) is kind if _is_data(leaf) else is_same(leaf, kind)


def _fits(data: Any, kind: TensorType) -> bool:
    lengths = zip(kind.shape, data.shape, strict=False)
    is_alike = data.dtype == kind.dtype and data.ndim == len(kind.shape)
    return is_alike and all(wanted is DYNAMIC or wanted == n for wanted, n in lengths)


def _lifted(array: Array, leaf: object) -> Any:
    if array.dtype == OBJECT:
        return array
    if type(leaf) is _Count and is_known(array):
        return int(leaf)
    array.buffer.is_scalar = not isinstance(leaf, numpy.ndarray)
    return (LiftedNumber if type(leaf) is float else Lifted)._of(array)
