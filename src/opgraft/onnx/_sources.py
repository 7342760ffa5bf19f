"""Symbols, blocks and functions, each as a function of named arrays."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy

from opgraft._arrays.handle import Handle, wrap
from opgraft._arrays.promotion import as_array
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.state import changed, followed, unobserved
from opgraft._core.types import leaves, map_leaves
from opgraft._export.onnx.tracing import Source
from opgraft._python.lifted import Lifted
from opgraft._python.session import Session
from opgraft._symbol.prediction import told_apart
from opgraft._transforms.boundary import as_ours, name_of, within
from opgraft._transforms.public import Compiled
from opgraft.gluon import Block
from opgraft.gluon._export import input_names
from opgraft.gluon._network import Network


def of_network(network: Network) -> Source:
    def function(inputs: Mapping[str, Array]) -> dict[str, Array]:
        """The outputs have the names of their layers, as in MXNet's ONNX files."""
        results = network(inputs)
        names = told_apart([re.sub(r"_output(?=\d*$)", "", name) for name in results])
        return dict(zip(names, results.values(), strict=True))

    return Source(network.name, function, {x: name for name, x in network.weights.items()})


def called(model: Callable[..., object], inputs: object) -> tuple[Source, dict[str, Array]]:
    """A block or a function, and the arrays among the arguments that it is to be called with."""
    if not callable(model):
        raise KindError(f"a model is a block or a function, not {type(model).__name__}")
    positional = inputs if type(inputs) is tuple else (inputs,)
    call = ((), inputs) if type(inputs) is dict else (positional, {})
    given = list(filter(_is_array, leaves(call)))
    if not given:
        raise ArgumentError("the inputs must hold at least one array")
    is_named = type(inputs) is dict and all(map(_is_array, inputs.values()))
    names = list(call[1]) if is_named else input_names(len(given))
    examples = {name: as_array(x) for name, x in zip(names, given, strict=True)}
    is_block = isinstance(model, Block)
    has_numpy = not is_block and not all(isinstance(x, Handle) for x in given)
    lifts = has_numpy or isinstance(model, Compiled)

    def handle(example: object, array: Array) -> Handle:
        if isinstance(example, Handle):
            return type(example)._of(array)
        return wrap(array) if is_block else Lifted._of(array)

    def arguments(arrays: Mapping[str, Array]) -> Any:
        supply = iter(arrays.values())
        return map_leaves(lambda x: handle(x, next(supply)) if _is_array(x) else x, call)

    def rewritten(arrays: Mapping[str, Array]) -> dict[str, Array]:
        """As `jit` calls it, which shows whether one turn of a loop can stand for all."""
        args, kwargs = arguments(arrays)

        def body(session: Session) -> dict[str, Array]:
            with session.lifting(lifts):
                result = followed(model)(*args, **kwargs)
            return _outputs(map_leaves(lambda x: _lifted(session, x), result))

        return within(body, (args, kwargs))

    def as_written(arrays: Mapping[str, Array]) -> dict[str, Array]:
        args, kwargs = arguments(arrays)
        return _outputs(model(*args, **kwargs))

    name = type(model).__name__ if is_block else name_of(model)
    weights = _weights(model, *arguments(examples)) if isinstance(model, Block) else {}
    return Source(name, rewritten, weights, None if lifts else as_written), examples


def _is_array(leaf: object) -> bool:
    return isinstance(leaf, Handle | numpy.ndarray)


def _lifted(session: Session, leaf: object) -> object:
    return as_ours(session, leaf, "the results") if _is_array(leaf) else leaf


def _weights(block: Block, args: Any, kwargs: Any) -> dict[Array, str]:
    parameters = dict(block.collect_params().items())
    if any(each._pending for each in parameters.values()):
        with unobserved(), changed(training=False):
            block(*args, **kwargs)
    return {array: name for name, each in parameters.items() for array in each._arrays.values()}


def _outputs(result: object) -> dict[str, Array]:
    found = [leaf for leaf in leaves(result) if leaf is not None]
    if strays := [leaf for leaf in found if not isinstance(leaf, Handle)]:
        raise KindError(f"an ONNX model gives only arrays, not {type(strays[0]).__name__}")
    if not found:
        raise ArgumentError("the model returns no array")
    if type(result) is dict and all(isinstance(x, Handle) for x in result.values()):
        return {str(name): x._array for name, x in result.items()}
    return {f"output{i if len(found) > 1 else ''}": x._array for i, x in enumerate(found)}
