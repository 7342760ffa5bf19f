"""One sample call of an operator, which `check_op` repeats in different ways."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy
from numpy.typing import ArrayLike

from opgraft._arrays.handle import Handle, unwrap_all, wrap
from opgraft._arrays.mode import mode
from opgraft._core.array import from_host
from opgraft._core.device import Device, usable_device
from opgraft._core.errors import KindError, describe
from opgraft._core.types import leaves, map_leaves
from opgraft._graft.python.custom_op.operator import PROPS
from opgraft._graft.python.decorated.signature import tolerant_signature
from opgraft._interface.base_array import BaseArray
from opgraft._operators.gate import public
from opgraft._operators.table import OPERATORS, Operator
from opgraft._ops import random
from opgraft._symbol.composition import named_arguments, named_inputs, with_defaults


class Input(NamedTuple):
    """What is needed to make one of a sample's arrays afresh."""

    values: numpy.ndarray
    stype: str = "default"
    is_numpy: bool | None = None
    device: Device | None = None

    @staticmethod
    def of(array: Any) -> Input:
        if isinstance(array, numpy.ndarray):
            return Input(array.copy())
        if hasattr(array, "toarray"):
            return Input(array.toarray(), "csr")
        return Input(array.asnumpy(), array.stype, array._is_numpy, array.device)

    @property
    def is_inexact(self) -> bool:
        return self.values.dtype.kind in "fc"

    def holding(self, values: ArrayLike) -> Input:
        return self._replace(values=numpy.asarray(values))

    def array(self) -> BaseArray:
        dense = from_host(self.values, None, usable_device(self.device))
        if self.stype == "default":
            return wrap(dense, self.is_numpy)
        return wrap(wrap(dense, False).tostype(self.stype)._array, self.is_numpy)


class Trial:
    """A call whose arrays can be exchanged for others."""

    def __init__(
        self, function: Callable[..., object], args: Sequence[object], kwargs: dict[str, Any]
    ) -> None:
        self.function, self.arguments = function, (tuple(args), kwargs)
        self.operator: Operator | None = getattr(function, "_operator", None)
        self.inputs = [Input.of(leaf) for leaf in leaves(self.arguments) if _is_array(leaf)]

    def __call__(self, *arrays: BaseArray) -> list[BaseArray]:
        """The operator's results on `arrays`."""
        args, kwargs = self._with(arrays)
        result = self.function(*args, **kwargs)
        return [leaf for leaf in leaves(result) if isinstance(leaf, BaseArray)]

    def declared_outputs(self, arrays: Sequence[BaseArray]) -> int | None:
        """How many results a symbol would expect, if the operator says."""
        if self.operator is None or self.operator.outputs is None:
            return None
        declared = self.operator.outputs(self._named(self.operator, arrays))
        return declared if isinstance(declared, int) else len(declared)

    def declared_writes(self, arrays: Sequence[BaseArray]) -> set[int]:
        """The positions of the arrays that the operator says it writes to."""
        if self.operator is None or self.operator.mutates is None:
            return set()
        arguments = self._named(self.operator, arrays)
        inputs = {**arguments, **named_inputs(self.operator, arguments)}
        written = leaves([inputs.get(name) for name in self.operator.mutates(arguments)])
        return {i for i, x in enumerate(arrays) if any(x._array is each for each in written)}

    def __str__(self) -> str:
        def shown(leaf: object) -> str:
            return describe(leaf) if _is_array(leaf) else repr(leaf)

        args, kwargs = self.arguments
        parts = [shown(arg) for arg in args] + [f"{k}={shown(v)}" for k, v in kwargs.items()]
        name = getattr(self.function, "__name__", type(self.function).__name__)
        return f"{name}({', '.join(parts)})"

    def _with(self, arrays: Sequence[BaseArray]) -> Any:
        supply = iter(arrays)
        return map_leaves(lambda leaf: next(supply) if _is_array(leaf) else leaf, self.arguments)

    def _named(self, operator: Operator, arrays: Sequence[BaseArray]) -> dict[str, Any]:
        return with_defaults(operator, named_arguments(operator, *unwrap_all(self._with(arrays))))


def trials(op: Any, samples: Sequence[Any], options: dict[str, Any]) -> list[Trial]:
    """The calls that the arguments of `check_op` stand for."""
    if isinstance(op, functools.partial) and not op.args:
        op, options = op.func, op.keywords | options
    if isinstance(op, str):
        if op in PROPS or op not in OPERATORS:
            op, options = "Custom", {"op_type": op, **options}
        op = public(OPERATORS[op], op, is_numpy=mode.array)
    if not callable(op):
        raise KindError(f"check_op needs an operator, its name or a function, not {op!r}")
    samples = [_numbers_as_array(sample) for sample in samples]
    if not samples or not all(isinstance(each, tuple | list | dict) for each in samples):
        is_each_a_call = all(map(_is_array, samples)) and _takes_one_input(op, options)
        samples = [(each,) for each in samples] if is_each_a_call and samples else [samples]
    calls = [[sample] if isinstance(sample, dict) else list(sample) for sample in samples]
    keywords = [call.pop() if call and isinstance(call[-1], dict) else {} for call in calls]
    return [Trial(op, args, options | own) for args, own in zip(calls, keywords, strict=True)]


def repeatable(function: Callable[..., Any], *args: object) -> Any:
    """Call `function` with the same random numbers as ever, leaving the user's stream as it is."""
    keys = random.stream.keys
    random.stream.restart(0)
    try:
        return function(*args)
    finally:
        random.stream.keys = keys


def _is_array(leaf: object) -> bool:
    return isinstance(leaf, Handle | numpy.ndarray) or hasattr(leaf, "toarray")


def _numbers_as_array(sample: object) -> object:
    is_numbers = isinstance(sample, list) and all(type(n) in (int, float) for n in leaves(sample))
    return numpy.array(sample, "float32") if is_numbers else sample


def _takes_one_input(op: Callable[..., object], options: dict[str, Any]) -> bool:
    operator: Operator | None = getattr(op, "_operator", None)
    if operator is not None and operator.inputs is not None:
        return len(named_inputs(operator, options)) == 1
    parameters = tolerant_signature(getattr(op, "forward", op)).parameters.values()
    required = [p for p in parameters if p.default is p.empty and p.kind <= p.VAR_POSITIONAL]
    kinds = [p.kind for p in required if p.name not in options]
    return len(kinds) == 1 and kinds[0] is not inspect.Parameter.VAR_POSITIONAL
