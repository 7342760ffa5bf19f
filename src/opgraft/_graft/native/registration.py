"""Entering a native library's operators in the table, whichever ABI it speaks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from opgraft._arrays.handle import Symbolic
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError
from opgraft._core.types import Shape
from opgraft._graft.native.protocol import Backend, Contents, NativeCall, NativeOperator
from opgraft._operators import lookup
from opgraft._operators.table import Arguments, Nested, Operator
from opgraft._symbol.composition import Deferred, Port

_TENSORS = (Array, Symbolic, Port, Deferred)
# At first only MXNet's names for its own optimisers of graphs. Here every graph is optimised.
_backends: dict[str, Backend | None] = dict.fromkeys(["MKLDNN", "ONEDNN", "DNNL", "static_shape"])


def register_library(contents: Contents, origin: str) -> None:
    """Register everything in a library, or nothing if one of its names cannot be had."""
    taken = [
        *_clashing([native.name for native in contents.operators], lookup.is_taken),
        *_clashing([backend.name for backend in contents.backends], _backends.__contains__),
    ]
    if taken:
        raise ArgumentError(
            f"{origin} was not loaded, because these names are taken: {', '.join(taken)}. "
            "Rename them in its source"
        )
    for native in contents.operators:
        lookup.add(_operator(native))
    _backends.update({backend.name: backend for backend in contents.backends})


def backend_named(name: str) -> Backend | None:
    """A library's backend, or None for one of MXNet's own."""
    if name not in _backends:
        raise ArgumentError(
            f"there is no backend named {name!r}, only {', '.join(_backends)}; load its library "
            "with mx.library.load first"
        )
    return _backends[name]


def _clashing(names: Sequence[str], is_taken: Callable[[str], bool]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1 or is_taken(name)]


def _operator(native: NativeOperator) -> Operator:
    def function(*inputs: Array, **attributes: Nested) -> Array | list[Array]:
        call, arrays = _bound(native, inputs, attributes)
        if None in arrays:
            given = call.input_count - arrays.count(None)
            raise ArgumentError(f"it takes {call.input_count} inputs, not {given}")
        outputs = call.apply(arrays)
        return outputs[0] if len(outputs) == 1 else outputs

    def bound(arguments: Arguments) -> tuple[NativeCall, dict[str, object]]:
        keywords = {key: value for key, value in arguments.items() if key != "inputs"}
        call, inputs = _bound(native, arguments["inputs"], keywords)
        return call, dict(zip(call.input_names, inputs, strict=True))

    def mutates(arguments: Arguments) -> list[str]:
        call, _ = bound(arguments)
        return [call.input_names[position] for position in call.mutated]

    def refine(arguments: Arguments) -> dict[str, Shape]:
        call, inputs = bound(arguments)
        shapes = call.input_shapes([getattr(each, "shape", None) for each in inputs.values()])
        return {n: shape for n, shape in zip(inputs, shapes, strict=True) if shape is not None}

    function.__doc__ = f"The operator {native.name} of a native library. Keywords are attributes."
    return Operator(
        native.name,
        function,
        outputs=lambda arguments: bound(arguments)[0].output_count,
        inputs=lambda arguments: bound(arguments)[1],
        mutates=mutates,
        refine=refine,
        has_text_options=True,
    )


def _bound(
    native: NativeOperator, inputs: Sequence[object], keywords: Arguments
) -> tuple[NativeCall, list[Any]]:
    """The call, and its inputs in order: None for one that is not given."""
    named = {key: value for key, value in keywords.items() if isinstance(value, _TENSORS)}
    call = native.bind({k: v for k, v in keywords.items() if k not in named} if named else keywords)
    if not named and len(inputs) == call.input_count:
        return call, list(inputs)
    names = call.input_names
    if unknown := named.keys() - names:
        raise ArgumentError(f"it has no input {min(unknown)}; its inputs are {', '.join(names)}")
    if len(inputs) + len(named) > len(names):
        raise ArgumentError(f"it takes {len(names)} inputs, not {len(inputs) + len(named)}")
    supply = iter(inputs)
    return call, [named[name] if name in named else next(supply, None) for name in names]
