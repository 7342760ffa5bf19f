"""A call on arrays as a graph in which all but the inputs is constant."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy

from opgraft._core.array import Array
from opgraft._core.device_data import on_host
from opgraft._core.dim import Axis, Size
from opgraft._core.errors import ArgumentError, Location, UnsupportedError, warn_once
from opgraft._core.state import call_traced, changed, unobserved
from opgraft._core.storage import is_sparse
from opgraft._core.types import DYNAMIC, Tensor
from opgraft._export.onnx import rules  # noqa: F401  (It fills the table of layers.)
from opgraft._export.onnx.nodes import LAYERS, integers, onnx, stored
from opgraft._export.rehearsal import Rehearsal
from opgraft._graph.ir import CONSTANT, Graph, Node, Value, axes_in
from opgraft._graph.rewrite import Rewriter
from opgraft._operators.outline import Outline
from opgraft._ops.random import draw_key
from opgraft._runtime.stand_ins import StandIns
from opgraft._runtime.taping import Taping

# For each axis its length, or if that is variable a name or None. Axes of one name are equal.
Pattern = tuple[int | str | None, ...]
Function = Callable[[Mapping[str, Array]], Mapping[str, Array]]


class ConversionError(UnsupportedError):
    """A model has no counterpart in ONNX."""

    def __init__(self, name: str, reason: str, location: Location | None = None) -> None:
        place = f" (at {location})" if location else ""
        super().__init__(f"{name} cannot be converted to ONNX: {reason}{place}")


class Source(NamedTuple):
    """What is to be converted: a function of named arrays, and the names of its weights."""

    name: str
    function: Function
    weights: Mapping[Array, str]
    as_written: Function | None = None  # If `function` rewrites Python, which it may not follow.


class Traced(NamedTuple):
    name: str
    graph: Graph  # It lists the effects that ONNX cannot have.
    inputs: Mapping[str, Pattern]
    outputs: Sequence[str]
    lengths: Mapping[Size, str]  # The names of those that are variable.
    is_random: bool


class _UnfitLengths(Exception):
    """The code may have failed only for these lengths being variable."""

    def __init__(self, error: ConversionError, names: set[str]) -> None:
        self.error, self.names = error, names


def traced(
    source: Source, examples: Mapping[str, Array], shapes: Mapping[str, Pattern], *, insists: bool
) -> Traced:
    """Unless it `insists`, a variable length that the code needs as a number becomes fixed.

    Unnamed lengths are independent, or failing that equal where the examples' are.
    """
    _require_fit(shapes, examples)
    apart, tied = (_named(shapes, examples, ties=ties) for ties in (False, True))
    for patterns in [apart] if _count(apart) == _count(tied) else [apart, tied]:
        try:
            return _traced(source, examples, patterns)
        except _UnfitLengths as caught:
            failure = caught
    if insists:
        raise failure.error from None
    fewer = {
        name: tuple(
            length if tag in failure.names else given
            for given, tag, length in zip(shapes[name], patterns[name], x.actual_shape, strict=True)
        )
        for name, x in examples.items()
    }
    result = traced(source, examples, fewer, insists=False)
    listed = ", ".join(f"{name} {pattern}" for name, pattern in result.inputs.items())
    warn_once(f"{source.name} needs lengths as numbers, so the ONNX model takes only {listed}")
    return result


def _require_fit(shapes: Mapping[str, Pattern], examples: Mapping[str, Array]) -> None:
    lengths: dict[str, int] = {}
    for name, example in examples.items():
        pattern, actual = shapes[name], example.actual_shape
        if example.stype != "default":
            raise ArgumentError(f"ONNX takes only dense inputs, and {name} is {example.stype}")
        if len(pattern) != len(actual) or any(
            n is not None and length != (lengths.setdefault(n, length) if type(n) is str else n)
            for n, length in zip(pattern, actual, strict=True)
        ):
            raise ArgumentError(f"the example of {name} has shape {actual}, which is not {pattern}")


def _named(
    shapes: Mapping[str, Pattern], examples: Mapping[str, Array], *, ties: bool
) -> dict[str, Pattern]:
    names: dict[object, str] = {}

    def tag(name: str, axis: int) -> str:
        key = axis, examples[name].actual_shape[axis] if ties else name
        return names.setdefault(key, f"{name}_{axis}")

    return {
        name: tuple(tag(name, axis) if n is None else n for axis, n in enumerate(shapes[name]))
        for name in examples
    }


def _count(patterns: Mapping[str, Pattern]) -> int:
    return len({n for pattern in patterns.values() for n in pattern if isinstance(n, str)})


class _Call(NamedTuple):
    capture: Outline
    arguments: Sequence[Array]
    results: Mapping[str, Value]
    sizes: Mapping[str, Size]


def _rehearsed(
    source: Source, examples: Mapping[str, Array], patterns: Mapping[str, Pattern]
) -> _Call:
    stand_ins, rehearsal = StandIns(list(examples.values())), Rehearsal()
    capture, sizes = Outline(rehearsal, LAYERS), dict[str, Size]()
    given = dict(zip(examples, stand_ins.arrays, strict=True))
    for name, array in given.items():
        declared = tuple(sizes.get(n, DYNAMIC) if type(n) is str else n for n in patterns[name])
        pairs = zip(patterns[name], capture.argument(array, declared).shape, strict=True)
        sizes = {n: size for n, size in pairs if type(n) is str} | sizes
    try:
        with unobserved(), changed(training=False):
            taping = Taping(capture, stand_ins)
            arrays = call_traced(taping, source.function, given)
            results = {name: call_traced(taping, capture.value, x) for name, x in arrays.items()}
    finally:
        rehearsal.restore()
    return _Call(capture, stand_ins.arrays, results, sizes)


def _settled(name: str, call: Callable[[], _Call]) -> _Call:
    """A call like all later ones. Code that keeps arrays may fill a cache, but carry no state."""
    first = call()
    if not first.capture.survivors():
        return first
    second, third = call(), call()
    if second.capture.survivors() & third.capture.inputs.keys():
        raise ConversionError(name, "each call uses an array that the last one kept")
    return third


def _traced(
    source: Source, examples: Mapping[str, Array], patterns: Mapping[str, Pattern]
) -> Traced:
    call = functools.partial(_rehearsed, source, examples, patterns)
    capture, arguments, results, sizes = _settled(source.name, call)
    if capture.refusal and not capture.has_read and source.as_written:
        return _traced(Source(source.name, source.as_written, source.weights), examples, patterns)
    outputs = list(results.values())
    lengths = {size: name for name, size in sizes.items()}
    _require_general(source.name, capture, {axes_in([size])[0]: n for size, n in lengths.items()})
    if states := [array for array in capture.updates if array not in arguments]:
        state = source.weights.get(states[0], "an array from outside")
        raise ConversionError(source.name, f"each call changes {state}")
    inputs = tuple(capture.inputs[array] for array in arguments)
    effects = tuple(node for node in capture.effects if node.op is not draw_key)
    graph = Graph(inputs, _with_constants(capture, inputs, outputs, source.weights), effects)
    is_random = len(effects) < len(capture.effects)
    names = [f"{name}_output" if name in examples else name for name in results]
    return Traced(source.name, graph, patterns, names, lengths, is_random)


def _require_general(name: str, capture: Outline, variable: Mapping[Axis, str]) -> None:
    """The graph must be right for other values, and for other lengths where those are variable."""
    suspects = set(variable.values())
    if capture.refusal is not None:
        error = ConversionError(name, *capture.refusal)
    elif capture.lengths_read:
        suspects = {variable[axis] for axis in capture.lengths_read}
        reason = f"it needs {' and '.join(sorted(suspects))} as a number, so give a fixed length"
        error = ConversionError(name, reason, capture.specialised_at)
    elif variable and capture.is_exact and capture.has_writes:
        reason = "what its writes change depends on lengths; give examples with no length of 1"
        error = ConversionError(name, reason)
    else:
        return
    raise _UnfitLengths(error, suspects) if suspects else error


def _with_constants(
    capture: Outline, inputs: Sequence[Value], outputs: Sequence[Value], names: Mapping[Array, str]
) -> tuple[Value, ...]:
    """The outputs, with a dense constant for each array that the code found for itself."""

    def rule(node: Node) -> Sequence[Value] | None:
        return [stored(dense(node.attrs["data"]))] if node.op is CONSTANT else None

    rewriter = Rewriter(inputs, rule)
    for array, value in capture.inputs.items():
        new = (
            _checked(value) if value in inputs else stored(dense(array.data), names.get(array, ""))
        )
        rewriter.copies[value] = new
    return tuple(rewriter.values(outputs))


def dense(data: Tensor) -> numpy.ndarray:
    data = on_host(data)
    return data.dense() if is_sparse(data) else data


def _checked(given: Value) -> Value:
    """An input, which fails unless it has the lengths that it shares. Runtimes do not check."""
    axes = [(axis, axes_in([n])) for axis, n in enumerate(given.shape)]
    if all(found in ([], [Axis(given, axis)]) for axis, found in axes):
        return given
    return onnx("Reshape", given, integers(*given.shape), out=given.type, allowzero=1)
