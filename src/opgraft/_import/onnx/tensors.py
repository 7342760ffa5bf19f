"""What rules compute with. `np.add(x, y)` adds a node to the symbol, and gives a `Tensor`.

A call is also made on arrays that have only types, which tells its ranks and dtypes, and on small
arrays whose values are known, since ONNX passes as inputs what our operators take as attributes.
Known values never replace nodes, so whatever is computed from a weight still trains it.

The lengths that a file declares for its inputs are expectations, and the symbol measures the real
ones. Only if a rule needs one as a number does the model insist on them.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy

from opgraft._core.dim import is_static
from opgraft._core.errors import ArgumentError, MXNetError, UnsupportedError
from opgraft._core.pullback import array_of
from opgraft._core.state import changed
from opgraft._core.types import DYNAMIC, INT64, DType, TensorType, leaves, map_leaves, with_axis
from opgraft._export.mxnet.recorder import CONSTANT
from opgraft._formats.literal import Measure
from opgraft._graph.ir import placeholder
from opgraft._graph.staging import Staging
from opgraft._import.onnx.lengths import Length, Size, expected_of, larger, measure_of, smaller
from opgraft._operators.gate import Gate
from opgraft._operators.lookup import find
from opgraft._symbol.composition import Port, SymbolNode, named_arguments
from opgraft._symbol.making import var
from opgraft._symbol.naming import scopes

HIGHEST_RANK, LONGEST = 32, 2**62
_MOST_FOLLOWED = 1024  # Elements of an array whose values are followed.
_MOST_SPELLED = 8  # Elements of a constant that is written in the symbol, and not stored beside it.
_MOST_TERMS = 32  # Of a length. Beyond these it is computed as an array.
_FROZEN = {**CONSTANT, "__lr_mult__": "0", "__wd_mult__": "0"}  # For Gluon, and for a `Module`.

Known = tuple[int | None, ...]  # A shape, for inputs of the declared shapes.
Values = numpy.ndarray[Any, Any]  # Of numbers, or of objects if there are `Length`s among them.


class Kind(NamedTuple):
    known: Known
    dtype: DType


@dataclass
class Draft:
    """What is gathered, beside the nodes, while a model is translated."""

    names: set[str] = field(default_factory=set)  # Of the variables.
    stored: dict[str, Values] = field(default_factory=dict)
    normalizers: list[SymbolNode] = field(default_factory=list)  # With stored statistics.
    # For each node, the inputs that its gradient reaches: not those that it measures or compares.
    differentiated: dict[SymbolNode, list[Port]] = field(default_factory=dict)
    needs_declared_shapes: bool = False
    stem: str = ""  # For the names of new nodes.
    count: int = 0
    depth: int = 0  # Of the choices and scans around them.

    def unique(self, name: str) -> str:
        while name in self.names:
            self.count += 1
            name = f"{name}_{self.count}"
        self.names.add(name)
        return name


draft: ContextVar[Draft] = ContextVar("draft")


def _method(name: str, is_reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    return lambda x, y: call(f"np.{name}", *((y, x) if is_reflected else (x, y)))


@dataclass(frozen=True, eq=False)
class Tensor:
    port: Port
    known: Known
    dtype: DType
    is_rigid: bool = False  # Its shape does not depend on those of the model's inputs.
    value: Values | None = None  # In every run.
    expected: Values | None = None  # For inputs of the declared shapes.
    weights: frozenset[SymbolNode] = frozenset()  # The variables that those two come from.

    @property
    def kind(self) -> Kind:
        return Kind(self.known, self.dtype)

    @property
    def ndim(self) -> int:
        return len(self.known)

    @property
    def shape(self) -> tuple[Size, ...]:
        return tuple(
            n if self.is_rigid and n is not None else Length(Measure("length", self.port, axis), n)
            for axis, n in enumerate(self.known)
        )

    @property
    def size(self) -> Size:
        return product(self.shape)

    def fixed(self, axis: int) -> int:
        """The length of an axis as a number."""
        if (length := self.known[axis]) is None:
            raise UnsupportedError(
                f"axis {axis % self.ndim} of {self.port.node.name!r} must have a fixed length"
            )
        draft.get().needs_declared_shapes |= not self.is_rigid
        return length

    def assuming(self, axis: int, length: int) -> Tensor:
        """For an operator that checks a length when it runs, and needs it to give its type."""
        if self.known[axis] is not None:
            return self
        return replace(self, known=with_axis(self.known, axis % self.ndim, length))

    def constant(self) -> Values:
        """Its values, for an attribute. The weights behind them stop learning."""
        if self.expected is None:
            raise UnsupportedError(f"{self.port.node.name!r} must be a constant")
        draft.get().needs_declared_shapes |= self.value is None or self.value.dtype == object
        freeze(self.weights)
        return self.expected

    def sizes(self) -> tuple[Size, ...]:
        """Its elements, which are few, as lengths."""
        if self.value is not None:
            freeze(self.weights)
            return tuple(x if type(x) is Length else int(x) for x in self.value.flat)
        count = math.prod(map(self.fixed, range(self.ndim)))
        if count > _MOST_FOLLOWED:
            raise ArgumentError(f"{self.port.node.name!r} has {count} elements, too many lengths")
        flat = np.clip(np.reshape(self.astype(INT64), (count,)), -LONGEST, LONGEST)
        freeze(flat.weights)
        expected = [None] * count if flat.expected is None else flat.expected.tolist()
        return tuple(
            Length(Measure("element", flat.port, index), n, is_natural=False, is_read=True)
            for index, n in enumerate(expected)
        )

    def standing_for(self, sizes: Sequence[Size]) -> Tensor:
        """This vector, known to hold `sizes`."""
        return _with_value(self, numpy.array(sizes, object))

    def astype(self, dtype: DType) -> Tensor:
        return self if dtype == self.dtype else np.astype(self, dtype.name)

    def along(self, axis: int, key: object) -> Tensor:
        return self[(*[slice(None)] * axis, key)]

    def __getitem__(self, key: object) -> Tensor:
        return call("np._internal.getitem", self, key)

    def __neg__(self) -> Tensor:
        return np.negative(self)

    __add__, __radd__ = _method("add"), _method("add", True)
    __sub__, __rsub__ = _method("subtract"), _method("subtract", True)
    __mul__, __rmul__ = _method("multiply"), _method("multiply", True)
    __truediv__, __rtruediv__ = _method("divide"), _method("divide", True)
    __floordiv__, __mod__, __pow__ = _method("floor_divide"), _method("remainder"), _method("power")
    __matmul__, __and__ = _method("matmul"), _method("logical_and")
    __lt__, __le__ = _method("less"), _method("less_equal")
    __gt__, __ge__ = _method("greater"), _method("greater_equal")


def product(sizes: Iterable[Size]) -> Size:
    return functools.reduce(operator.mul, sizes, 1)


def freeze(variables: Iterable[SymbolNode]) -> None:
    for variable in variables:
        variable.attrs.update(_FROZEN)


def stored(name: str, data: Values, *, may_learn: bool) -> Tensor:
    """An array from the file. A single number is taken for a constant of the computation."""
    is_learned = may_learn and data.dtype.kind == "f" and data.ndim > 0 and data.size > 0
    if not is_learned and data.size <= _MOST_SPELLED:
        maker, given = ("np.array", data.tolist()) if data.size else ("np.zeros", data.shape)
        result = call(maker, given, data.dtype.name, gives=[Kind(data.shape, data.dtype)])
        result.port.node.name = name
        return result
    name = draft.get().unique(name)
    draft.get().stored[name] = data
    port = var(name, None if is_learned else _FROZEN, data.shape, dtype=data.dtype)._ports[0]
    value = data if data.size <= _MOST_FOLLOWED else None
    weights = frozenset([port.node] if is_learned and value is not None else [])
    return Tensor(port, data.shape, data.dtype, True, value, value, weights)


def vector(sizes: Sequence[Size]) -> Tensor:
    """Lengths as an array."""
    result = call("np.array", list(sizes), "int64", gives=[Kind((len(sizes),), INT64)])
    return result.standing_for(sizes)


def positions(count: Size, axis: int = 0, ndim: int = 1) -> Tensor:
    """The integers below `count`, along an axis."""
    line = call("np.arange", 0, count, dtype="int64", gives=[Kind((expected_of(count),), INT64)])
    return line if ndim == 1 else np.expand_dims(line, tuple(i for i in range(ndim) if i != axis))


def call(path: str, *args: object, gives: Sequence[Kind] | None = None, **kwargs: object) -> Any:
    """The results of the operator at a public path. `gives` stands in for its type rule."""
    gate, present = _gate(path), draft.get()
    given = leaves((args, kwargs))
    tensors = [leaf for leaf in given if type(leaf) is Tensor]
    kinds = _kinds(gate, args, kwargs) if gives is None else gives
    for known, _ in kinds:
        if len(known) > HIGHEST_RANK or math.prod(n or 1 for n in known) > LONGEST:
            raise ArgumentError(f"no array can have the shape {known}")
    present.count += 1
    node = SymbolNode(
        f"{present.stem}_{gate.name}{present.count}",
        dict(scopes.attrs[-1].get(None)),
        gate.operator,
        named_arguments(gate.operator, *map_leaves(_in_symbol, (args, kwargs))),
        len(kinds),
    )
    is_real = any(kind.dtype.kind == "f" for kind in kinds)
    present.differentiated[node] = [x.port for x in tensors if is_real]
    is_rigid = all(x.is_rigid for x in tensors) and Length not in map(type, given)
    results = [Tensor(Port(node, index), *kind, is_rigid) for index, kind in enumerate(kinds)]
    if len(results) > 1:
        return results
    return _followed(results[0], path, args, kwargs) if _is_cheap(path, results[0]) else results[0]


class Namespace:
    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, name: str) -> Callable[..., Tensor]:
        return functools.partial(call, f"{self._name}.{name}")


np, nd = Namespace("np"), Namespace("nd")


@functools.cache
def _gate(path: str) -> Gate:
    namespace, _, name = path.rpartition(".")
    found = find(namespace, name)
    assert found is not None, path
    return Gate(found, name, is_numpy=False, symbolic=False)


def _in_symbol(leaf: object) -> object:
    return leaf.port if type(leaf) is Tensor else measure_of(leaf)


def _kinds(gate: Gate, args: Sequence[object], kwargs: Mapping[str, object]) -> list[Kind]:
    staging = Staging()

    def typed(leaf: object) -> object:
        if type(leaf) is Tensor:
            shape = tuple(DYNAMIC if n is None else n for n in leaf.known)
            return staging.holding(placeholder(TensorType(shape, leaf.dtype)))
        if type(leaf) is Length and leaf.expected is None:
            return staging.length(placeholder(TensorType((DYNAMIC,), INT64)).shape[0])
        return leaf.expected if type(leaf) is Length else leaf

    with changed(tracer=staging, recording=False, training=False):
        results = leaves(gate.compute(*map_leaves(typed, (args, kwargs))))
    return [
        Kind(tuple(n if is_static(n) else None for n in array.actual_shape), array.dtype)
        for array in results
    ]


# Following values.

_ON_LENGTHS: dict[str, Callable[..., Any]] = {
    "np._internal.getitem": lambda x, key: x[key],
    "np.astype": lambda x, _dtype: x,
    "np.maximum": numpy.frompyfunc(larger, 2, 1),
    "np.minimum": numpy.frompyfunc(smaller, 2, 1),
    **{
        f"np.{name}": getattr(numpy, name)
        for family in (
            "add subtract multiply floor_divide remainder negative sum prod equal where",
            "broadcast_to concatenate expand_dims reshape squeeze take tile transpose",
        )
        for name in family.split()
    },
}


def _is_cheap(path: str, result: Tensor) -> bool:
    """Whether a call on small arrays is sure to be quick, and always to give the same."""
    is_plain = path.startswith("np.") and not path.startswith(("np.random", "np.einsum"))
    lengths = [math.inf if n is None else n or 1 for n in result.known]
    return is_plain and math.prod(lengths) <= _MOST_FOLLOWED


def _followed(
    result: Tensor, path: str, args: Sequence[object], kwargs: Mapping[str, object]
) -> Tensor:
    """`result`, with what the arguments show of its values."""
    given = leaves((args, kwargs))
    tensors = [leaf for leaf in given if type(leaf) is Tensor]
    weights = frozenset[SymbolNode]().union(*(x.weights for x in tensors))
    if len(weights) > _MOST_FOLLOWED:
        return result
    if all(leaf.expected is not None for leaf in given if type(leaf) in (Tensor, Length)):
        with suppress(MXNetError, ArithmeticError, LookupError, ValueError):  # It is due in a run.
            expected = _computed(_gate(path), args, kwargs)
            result = replace(result, expected=expected, weights=weights)
    if any(x.value is None for x in tensors):
        return result
    values = [x.value for x in tensors if x.value is not None]
    if Length not in map(type, given) and all(value.dtype != object for value in values):
        return replace(result, value=result.expected)
    if path in _ON_LENGTHS and all(x.dtype.kind in "bi" for x in (*tensors, result)):
        args, kwargs = map_leaves(lambda x: x.value if type(x) is Tensor else x, (args, kwargs))
        with suppress(ArithmeticError, LookupError, TypeError, ValueError):
            value = numpy.array(_ON_LENGTHS[path](*args, **kwargs), object)
            return _with_value(replace(result, weights=weights), value)
    return result


def _computed(gate: Gate, args: Sequence[object], kwargs: Mapping[str, object]) -> Values:
    def expected(leaf: Any) -> object:
        if type(leaf) is Tensor:
            return array_of(leaf.expected)
        return leaf.expected if type(leaf) is Length else leaf

    with changed(tracer=None, recording=False, training=False), numpy.errstate(all="ignore"):
        (array,) = leaves(gate.compute(*map_leaves(expected, (args, kwargs))))
        return numpy.array(array.data)


def _with_value(tensor: Tensor, value: Values) -> Tensor:
    """`tensor` with a value made of integers and lengths, unless that has grown too large."""
    lengths = [x for x in value.flat if type(x) is Length]
    numbers = list(map(expected_of, value.flat))
    limit = 2 ** (8 * tensor.dtype.itemsize - 1)
    is_wrapped = any(n is not None and not -limit <= n < limit for n in numbers)
    is_narrow = bool(lengths) and tensor.dtype.itemsize < 4
    if is_wrapped or is_narrow or any(length.terms > _MOST_TERMS for length in lengths):
        return tensor
    expected = None if None in numbers else numpy.array(numbers, tensor.dtype).reshape(value.shape)
    return replace(tensor, is_rigid=True, value=value if lengths else expected, expected=expected)
