"""The rule for each ONNX operator, and a node as a call of its rule.

A rule is a function of `Tensor`s. Its positional parameters take the node's inputs, and attributes
go by name, so one rule serves the opsets before and after an attribute became an input. The types
of its parameters say what it accepts:

    Tensor                    any input
    Size, Sizes               integers, which may follow the inputs' shapes or values
    int, float, Ints, Floats  constants
    bool, Literal[...]        these values and no others
    DType                     the code of an element type
    Subgraph                  a graph, as a function

An attribute without a parameter is refused. `opset` and `outputs`, if a rule has them, get the
version of the operator and the number of the node's outputs.
"""

from __future__ import annotations

import functools
import inspect
import operator
from collections.abc import Callable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from opgraft._core.errors import ArgumentError, UnsupportedError
from opgraft._core.op import Function
from opgraft._core.types import DType
from opgraft._import.onnx.lengths import Size
from opgraft._import.onnx.stored import dtype_of
from opgraft._import.onnx.tensors import Tensor

Ints = tuple[int, ...]
Floats = tuple[float, ...]
Sizes = tuple[Size, ...]
Subgraph = Callable[..., list[Tensor]]
Rule = Callable[..., Tensor | Sequence[Tensor]]

RULES: dict[str, Rule] = {}
DEFINED: dict[str, Mapping[str, object]] = {}
"""The operators that the standard's own definitions stand for, with their attributes' types."""


def rule(*names: str) -> Callable[[Function], Function]:
    def enter(function: Function) -> Function:
        assert not RULES.keys() & names, f"{names} has two rules"
        RULES.update(dict.fromkeys(names, function))
        return function

    return enter


def _only(items: Sequence[Any]) -> Any:
    if len(items) != 1:
        raise ArgumentError(f"an input has {len(items)} elements where it must have one")
    return items[0]


def _numbers(x: Tensor) -> tuple[Any, ...]:
    return tuple(x.constant().ravel().tolist())


_FROM_INPUT: dict[object, Callable[[Tensor], object]] = {
    Tensor: lambda x: x,
    Sizes: Tensor.sizes,
    Size: lambda x: _only(x.sizes()),
    **dict.fromkeys([Ints, Floats], _numbers),
    **dict.fromkeys([int, float, bool], lambda x: _only(_numbers(x))),
}


def apply(
    function: Rule,
    inputs: Sequence[Tensor | None],
    attributes: Mapping[str, object],
    defaults: Mapping[str, object],
) -> list[Tensor]:
    """Call a rule. It gets those of the `defaults` that it has parameters for."""
    signature, types = _declared(function)
    if not _takes(signature, len(inputs)):
        raise UnsupportedError(f"{len(inputs)} inputs are not supported")
    bound = signature.bind_partial(*inputs)
    for name, given in bound.arguments.items():
        if type(given) is Tensor:
            bound.arguments[name] = _FROM_INPUT[types[name]](given)
    wanted = {name: value for name, value in defaults.items() if name in types}
    bound.arguments.update(checked({**wanted, **attributes}, types))
    result = function(*bound.args, **bound.kwargs)
    return [result] if isinstance(result, Tensor) else list(result)


def checked(attributes: Mapping[str, Any], types: Mapping[str, object]) -> dict[str, object]:
    """The attributes as values of their types. Any other attribute or value is refused."""
    result = {}
    for name, value in attributes.items():
        if name not in types:
            raise UnsupportedError(f"the attribute {name} is not supported")
        kind = types[name]
        choices = (0, 1) if kind is bool else get_args(kind) if get_origin(kind) is Literal else ()
        if choices and value not in choices:
            listed = ", ".join(map(repr, choices))
            raise UnsupportedError(f"{name}={value!r} is not supported, only {listed}")
        if kind == DType:  # Its default in the standard is 0, for none.
            value = dtype_of(value) if value or name == "to" else None
        result[name] = bool(value) if kind is bool else value
    return result


def _takes(signature: inspect.Signature, count: int) -> bool:
    kinds = [parameter.kind for parameter in signature.parameters.values()]
    is_variadic = inspect.Parameter.VAR_POSITIONAL in kinds
    return is_variadic or count <= kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD)


@functools.cache
def _declared(function: Rule) -> tuple[inspect.Signature, dict[str, object]]:
    signature = inspect.signature(function, eval_str=True)
    return signature, {n: _without_none(p.annotation) for n, p in signature.parameters.items()}


def _without_none(kind: object) -> object:
    if get_origin(kind) not in (Union, UnionType):
        return kind
    return functools.reduce(operator.or_, (x for x in get_args(kind) if x is not NoneType))
