"""What Python does before each run of a graph: it checks the guards, and computes plain numbers.

A number that changes from call to call, such as a learning rate, is a `TracedNumber`. Its
arithmetic is done again by Python itself, so integers do not wrap and errors are Python's. It
enters the graph only where it meets an array.
"""

from __future__ import annotations

import functools
import math
import operator
import weakref
from collections.abc import Callable, Hashable, Sequence
from types import BuiltinFunctionType, MethodType
from typing import Any, NamedTuple

import numpy

from opgraft._core.array import Array, quietly
from opgraft._core.buffer import Buffer
from opgraft._core.errors import Location, user_location
from opgraft._core.size import TracedSize
from opgraft._core.types import DType, Shape

NUMBERS = (int, float, complex, numpy.number, numpy.bool_)
LENGTHS = -1  # Among the sources of a number: it follows from the lengths of arrays.
# From a call's shapes and changing numbers to the script's results, or None if a guard fails.
Admit = Callable[[Sequence[Shape], Sequence[object]], Sequence[Any] | None]


class Supply(NamedTuple):
    """An input of the graph that the script provides."""

    expression: str  # It gives one of NumPy's arrays,
    as_array: Callable[[Any], Array] = lambda data: Array(Buffer(data))  # and this one of ours.


class Script:
    """Lines of Python, over `shapes` and `numbers`. All else is named through a table."""

    def __init__(self) -> None:
        self.supplied: dict[Array, Supply] = {}
        self.pins: dict[Array, Callable[[], object]] = {}  # What makes each of those a constant.
        self.given: list[TracedNumber] = []  # The numbers among the call's results.
        self.pinned: dict[int, Location] = {}  # The `numbers` that had to have just this value.
        self.numbers: weakref.WeakValueDictionary[int, TracedNumber] = weakref.WeakValueDictionary()
        self.is_finished = False
        self._lines: dict[str, None] = {}
        self._table: dict[str, object] = {}
        self._names: dict[Hashable, str] = {}
        self._arrays: dict[tuple[str, DType], Array] = {}

    def name(self, thing: object) -> str:
        """An expression for any object."""
        key: Any = (type(thing), repr(thing)) if type(thing) in (int, float) else id(thing)
        name = self._names.setdefault(key, f"c{len(self._names)}")
        self._table.setdefault(name, thing)
        return name

    def require(self, condition: str) -> None:
        self._lines[f"if not ({condition}): return None"] = None

    def number(self, expression: str, example: Any, sources: frozenset[int]) -> TracedNumber:
        """A number that follows from the `numbers` at the positions `sources`."""
        name = self._names.setdefault(expression, f"v{len(self._names)}")
        self._lines[f"{name} = {expression}"] = None
        number = TracedNumber(self, name, example, sources)
        self.numbers[id(number)] = number
        return number

    def computed(self, function: Callable[..., Any], *operands: Any) -> Any:
        """`function` of numbers. Any other result than a number must be the same in every call."""
        ours = [x for x in operands if type(x) is TracedNumber and x.script is self]
        result = function(*(x.example if type(x) is TracedNumber else x for x in operands))
        if self.is_finished or not ours:
            return result
        names = (x.name if any(x is own for own in ours) else self.name(plain(x)) for x in operands)
        call = f"{self.name(function)}({', '.join(names)})"
        if isinstance(result, NUMBERS) and not isinstance(result, bool | numpy.bool_):
            return self.number(call, result, frozenset().union(*(x.sources for x in ours)))
        self.require(f"{call} == {self.name(result)}")
        return result

    def array(self, number: TracedNumber, dtype: DType) -> Array:
        """An input that holds `number`. The same one serves all who only read it."""
        key = number.name, dtype
        if key not in self._arrays:
            number.kind()
            self._arrays[key] = array = Array(Buffer(_input(number.example, dtype)))
            self.supplied[array] = Supply(f"{self.name(_input)}({number.name}, {self.name(dtype)})")
            self.pins[array] = functools.partial(
                self.pin, number.name, number.example, number.sources
            )
        return self._arrays[key]

    def pin(self, name: str, example: object, sources: frozenset[int]) -> None:
        if not self.is_finished:
            self.require(f"{self.name(is_same)}({name}, {self.name(example)})")
            self.pinned = dict.fromkeys(sources, user_location()) | self.pinned

    def examples(self) -> list[object]:
        return [number.example for number in self.given]

    def finish(self) -> None:
        """A number that is still alive was kept somewhere, and may be read at any later time."""
        for key in set(self.numbers) - set(map(id, self.given)):
            if (number := self.numbers.get(key)) is not None:
                number.pin()
        self.is_finished = True

    def compiled(self, inputs: Sequence[Array]) -> Admit:
        """It gives the supplied `inputs`, and then the given numbers."""
        results = [
            *(self.supplied[array].expression for array in inputs),
            *(number.name for number in self.given),
        ]
        body = "".join(f"        {line}\n" for line in self._lines)
        scope: dict[str, Any] = dict(self._table)
        source = (
            f"def admit(shapes, numbers):\n    try:\n{body}        return [{', '.join(results)}]\n"
            "    except Exception:\n        return None\n"  # Python will raise it where it is due.
        )
        exec(compile(source, "<guards>", "exec"), scope)
        return scope["admit"]


def _input(number: Any, dtype: DType) -> numpy.ndarray:
    is_safe = dtype.kind != "f" or -6e4 < number < 6e4
    return numpy.array(number, dtype) if is_safe else quietly(numpy.array, number, dtype)


def is_same(one: object, other: object) -> bool:
    """Whether no program could tell two values apart, short of asking for their identity."""
    if one is other:
        return True
    if type(one) is not type(other):
        return False
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(is_same, one, other))
    if isinstance(one, float | complex | numpy.inexact):
        return repr(one) == repr(other)  # Tells 0.0 from -0.0, and NaN from nothing.
    return isinstance(one, _BY_VALUE) and bool(one == other)


_BY_VALUE = (
    int,
    str,
    bytes,
    range,
    numpy.generic,
    numpy.dtype,
    MethodType,
    BuiltinFunctionType,
)


def _computing(function: Any, is_reflected: bool = False) -> Callable[..., Any]:
    def method(self: TracedNumber, *others: Any) -> Any:
        others = tuple(x.__index__() if type(x) is TracedSize else x for x in others)
        if all(isinstance(x, NUMBERS) for x in others):
            return self.script.computed(
                function, *(*others, self) if is_reflected else (self, *others)
            )
        if hasattr(others[0], "_is_numpy"):  # An array or a symbol knows what to do.
            return NotImplemented
        return function(*others, self.pin()) if is_reflected else function(self.pin(), *others)

    return method


def _pinning(function: Any) -> Callable[..., Any]:
    return lambda self, *others: function(self.pin(), *others)


class TracedNumber:
    """Acts as `example`, and knows how to compute its like in another call."""

    __slots__ = ("__weakref__", "example", "name", "script", "sources")
    __array_priority__ = 100.0  # NumPy's scalars then leave the arithmetic to it.

    def __init__(self, script: Script, name: str, example: Any, sources: frozenset[int]) -> None:
        self.script, self.name, self.example, self.sources = script, name, example, sources

    def pin(self) -> Any:
        """The number itself, to which the trace is then tied."""
        self.script.pin(self.name, self.example, self.sources)
        return self.example

    def kind(self) -> type:
        """Its type, to which the trace is then tied."""
        if not self.script.is_finished:
            self.script.require(f"type({self.name}) is {self.script.name(type(self.example))}")
        return type(self.example)

    __class__ = property(kind)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.kind(), name):
            raise AttributeError(f"{self.kind().__name__!r} object has no attribute {name!r}")
        is_of_type = name in ("dtype", "shape", "ndim", "size")
        return getattr(self.example if is_of_type else self.pin(), name)

    def __array__(self, dtype: Any = None, copy: Any = None) -> numpy.ndarray:
        return numpy.array(self.pin(), dtype)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return type(self.example), (self.pin(),)

    __int__, __float__, __complex__, __index__ = map(
        _pinning, (int, float, complex, operator.index)
    )
    __hash__, __repr__, __str__, __format__ = map(_pinning, (hash, repr, str, format))
    __bool__, __round__ = _computing(bool), _computing(round)
    __floor__, __ceil__, __trunc__ = map(_computing, (math.floor, math.ceil, math.trunc))
    __divmod__, __rdivmod__ = _pinning(divmod), _pinning(lambda x, y: divmod(y, x))


for _name in "neg pos abs invert eq ne lt le gt ge".split():  # noqa: SIM905
    setattr(TracedNumber, f"__{_name}__", _computing(getattr(operator, _name)))
for _name in "add sub mul truediv floordiv mod pow and or xor lshift rshift".split():  # noqa: SIM905
    setattr(TracedNumber, f"__{_name}__", _computing(getattr(operator, f"__{_name}__")))
    setattr(TracedNumber, f"__r{_name}__", _computing(getattr(operator, f"__{_name}__"), True))


def plain(leaf: Any) -> Any:
    """The number itself for one that a trace is following, which is then tied to it."""
    kind = type(leaf)
    return leaf.pin() if kind is TracedNumber else leaf.__index__() if kind is TracedSize else leaf
