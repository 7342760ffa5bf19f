"""The values of attributes, as text. Text is parsed and never evaluated."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy

from opgraft._core.errors import UnsupportedError
from opgraft._core.types import Shape, as_dtype
from opgraft._formats.files import FormatError


class Slot(NamedTuple):
    """Stands for the array at a position among a node's inputs or a model's."""

    position: int


class Measure(NamedTuple):
    """A length that is known when a graph runs.

    It is `length(array, axis)`, `element(vector, index)`, arithmetic on two, or
    `declared(length, number)`, which must be equal.
    """

    operation: str
    left: Any
    right: Any


class Written(NamedTuple):
    """An input that the operator writes to. It gets a copy, which becomes a further output."""

    array: Any


_MEASURES = ("length", "element", "sum", "product", "quotient", "larger", "smaller", "declared")
_PYTHON_TYPES = {kind.__name__: kind for kind in (bool, int, float, complex)}
_NAMES = {"true": True, "false": False, "inf": math.inf, "nan": math.nan}
_LONGEST_RANGE = 4096  # A longer one is spelled out, so that text limits the size of every value.
_LONG_SUFFIX = re.compile(r"(?<=\d)L\b")  # Python 2 wrote shapes as (3L, 3L).


def _array(values: object, dtype: str, shape: Shape) -> numpy.ndarray:
    if type(values) is not list or not all(isinstance(x, int | float | complex) for x in values):
        raise TypeError("each element must be spelled out, so that the text limits the size")
    return numpy.array(values, as_dtype(dtype)).reshape(shape)


def _range(*bounds: int) -> range:
    if len(numbers := range(*bounds)) > _LONGEST_RANGE:
        raise ValueError(numbers)
    return numbers


def _measure(operation: str) -> Callable[[object, object], Measure]:
    return lambda left, right: Measure(operation, left, right)


_CONSTRUCTORS: Mapping[str, Callable[..., Any]] = {
    "input": lambda position: Slot(position.__index__()),
    "written": Written,
    "slice": slice,
    "range": _range,
    "complex": complex,
    "array": _array,
    "type": _PYTHON_TYPES.__getitem__,
    **{operation: _measure(operation) for operation in _MEASURES},
}


def spell(value: object) -> str:
    """Text that `parse` turns back into `value`. NumPy's scalars and dtypes become Python's."""
    match value:
        case numpy.generic():
            return spell(value.item())
        case Slot():
            return f"input({value.position})"
        case Measure():
            return _call(*value)
        case Written():
            return _call("written", *value)
        case None | bool():
            return repr(value)
        case str():
            return str.__repr__(value)
        case int():
            return repr(int(value))
        case float():
            return repr(float(value))
        case complex():
            return _call("complex", value.real, value.imag)
        case tuple():
            return f"({', '.join(map(spell, value))}{',' * (len(value) == 1)})"
        case list():
            return f"[{', '.join(map(spell, value))}]"
        case dict():
            return f"{{{', '.join(f'{spell(k)}: {spell(item)}' for k, item in value.items())}}}"
        case range() if len(value) > _LONGEST_RANGE:
            return spell(list(value))
        case slice() | range():
            return _call(type(value).__name__, value.start, value.stop, value.step)
        case numpy.ndarray() if value.dtype.kind in "biufc":
            return _call("array", value.ravel().tolist(), value.dtype.name, value.shape)
        case type() if value in _PYTHON_TYPES.values():
            return _call("type", value.__name__)
    if (name := dtype_name(value)) is not None:
        return repr(name)
    if value is Ellipsis:
        return "..."
    raise UnsupportedError(f"a model file cannot hold a {type(value).__name__}")


def dtype_name(value: Any) -> str | None:
    """The name of a NumPy dtype or scalar class, if `value` is one."""
    is_class = isinstance(value, type) and issubclass(value, numpy.generic)
    return numpy.dtype(value).name if is_class or isinstance(value, numpy.dtype) else None


def _call(name: str, *arguments: object) -> str:
    return f"{name}({', '.join(map(spell, arguments))})"


def parse(text: str) -> Any:
    """The value that `text` spells, in this module's way or in any of MXNet's."""
    text = text.strip()
    plain = text if "'" in text or '"' in text else _LONG_SUFFIX.sub("", text)
    try:
        return _value(ast.parse(plain, mode="eval").body)
    except Exception:  # Python's parser has its own ways to refuse long or deep text.
        raise FormatError(f"{text[:80]!r} is not a value") from None


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return _NAMES[name.lower()]
        case ast.UnaryOp(ast.USub(), operand):
            return -_value(operand)
        case ast.UnaryOp(ast.UAdd(), operand):
            return +_value(operand)
        case ast.Tuple(items):
            return tuple(map(_value, items))
        case ast.List(items):
            return list(map(_value, items))
        case ast.Dict(keys, items):
            return dict(zip(map(_value, keys), map(_value, items), strict=True))
        case ast.Call(ast.Name(name), arguments, []):
            return _CONSTRUCTORS[name](*map(_value, arguments))
    raise ValueError(node)


def substituted(tree: object, change: Callable[[Any], Any]) -> Any:
    """Like `map_leaves`, but a `Slot`, a `Measure` or a `Written` is a leaf."""
    if isinstance(tree, dict):
        return {key: substituted(item, change) for key, item in tree.items()}
    if isinstance(tree, slice):
        return slice(*substituted((tree.start, tree.stop, tree.step), change))
    if isinstance(tree, Slot | Measure | Written) or not isinstance(tree, list | tuple):
        return change(tree)
    items = [substituted(item, change) for item in tree]
    return items if isinstance(tree, list) else tuple(items)


def parts(tree: object) -> list[Any]:
    """Everything that `substituted` would visit, in order."""
    found: list[Any] = []
    substituted(tree, found.append)
    return found


def from_slots(tree: object, items: Sequence[Any]) -> Any:
    """`tree` with one of `items` in each `Slot`."""

    def filled(part: Any) -> Any:
        if type(part) is Measure:
            return Measure(part.operation, filled(part.left), filled(part.right))
        if type(part) is Written:
            return Written(filled(part.array))
        if type(part) is Slot and not 0 <= part.position < len(items):
            raise FormatError(f"there is no input {part.position}")
        return items[part.position] if type(part) is Slot else part

    return substituted(tree, filled)
