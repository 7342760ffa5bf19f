"""A block as a symbol, the values of its variables, and how it is called."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from types import UnionType
from typing import Any, NamedTuple

import numpy

from opgraft._arrays.files import write_named
from opgraft._arrays.handle import Handle, wrap_all
from opgraft._arrays.mode import mode
from opgraft._core.array import Array, zeros_of
from opgraft._core.buffer import Buffer
from opgraft._core.errors import ArgumentError, UnsupportedError, warn_once
from opgraft._core.size import TracedSize
from opgraft._core.state import changed
from opgraft._core.types import DYNAMIC, Tensor, leaves, map_leaves
from opgraft._export.mxnet.graphs import to_graph
from opgraft._export.mxnet.recorder import CONSTANT, Recorder
from opgraft._formats import checkpoint, symbol_json
from opgraft._formats.files import FormatError
from opgraft._formats.literal import Slot, parse, parts, spell
from opgraft._interface.base_array import BaseArray
from opgraft._interface.symbol import Symbol
from opgraft._symbol.composition import (
    Port,
    SymbolBase,
    SymbolNode,
    ordered,
    symbol_of,
    variable,
    variables,
)
from opgraft._symbol.naming import NameManager
from opgraft._transforms.specimens import Specimen
from opgraft.gluon._parameter import Parameter

Call = tuple[tuple[object, ...], dict[str, object]]  # With a `Specimen` for each array.
Patterns = tuple[tuple[int | str, ...], ...]


class Interface(NamedTuple):
    """What a symbol cannot say about the block that it came from."""

    call: object  # The positional and keyword arguments, with a `Slot` for each array.
    result: object  # Likewise.
    # The only input shapes that the graph is right for, if the block's Python code looked at any.
    # A name stands for any length, the same wherever it occurs.
    shapes: Patterns | None
    is_np_shape: bool

    def dumps(self) -> str:
        return spell(self._asdict())

    @classmethod
    def loads(cls, text: str) -> Interface:
        match parse(text):
            case {
                "call": (tuple(), dict()) as call,
                "result": result,
                "shapes": None | tuple() as shapes,
                "is_np_shape": bool() as is_np_shape,
            } if all(type(shape) is tuple for shape in shapes or ()):
                return cls(call, result, shapes, is_np_shape)
        raise FormatError("its opgraft_interface is damaged")

    @property
    def names(self) -> list[str]:
        return input_names(sum(type(part) is Slot for part in parts(self.call)))

    def require_shapes(self, given: Mapping[str, Array]) -> None:
        lengths: dict[str, object] = {}
        required = dict(zip(self.names, self.shapes, strict=False)) if self.shapes else {}
        for name in filter(given.__contains__, required):
            pattern, shape = required[name], given[name].shape
            if len(shape) != len(pattern) or any(
                length != (lengths.setdefault(n, length) if isinstance(n, str) else n)
                for n, length in zip(pattern, shape, strict=True)
            ):
                listed = ", ".join(f"{n} {s}".replace("'", "") for n, s in required.items())
                raise ArgumentError(
                    f"the exported block's Python code used its inputs' shapes, so the model takes "
                    f"only {listed}, and {name} is {given[name].actual_shape}. Export it again "
                    "after a call with the shapes that you need"
                )


class Model(NamedTuple):
    ports: list[Port]
    values: Mapping[SymbolNode, Tensor]
    interface: Interface
    is_numpy: bool

    def contents(self) -> tuple[Symbol, dict[str, BaseArray]]:
        arrays = {name: Array(Buffer(data)) for name, data in self._named().items()}
        return symbol_of(self.ports, self.is_numpy), wrap_all(arrays, self.is_numpy)

    def save(self, prefix: str, epoch: int) -> tuple[str, str]:
        graph = to_graph(self.ports, mode.shape or self.is_numpy)
        text = symbol_json.dumps(graph._replace(interface=self.interface.dumps()))
        with checkpoint.saving(prefix, epoch, text) as file:
            write_named(file, self._named(), graph.is_np_shape)
        return checkpoint.symbol_path(prefix), checkpoint.epoch_path(prefix, epoch)

    def _named(self) -> dict[str, Tensor]:
        roles = zip(("arg", "aux"), variables(symbol_of(self.ports, False)), strict=True)
        return {
            f"{role}:{node.name}": self.values[node]
            for role, nodes in roles
            for node in nodes
            if node in self.values
        }


def input_names(count: int) -> list[str]:
    return ["data"] if count == 1 else [f"data{position}" for position in range(count)]


def recorded(
    function: Callable[..., object], name: str, call: Call, parameters: Mapping[str, Parameter]
) -> Model:
    """The model that a call of `function` on arrays turns out to be."""
    specimens = [leaf for leaf in leaves(call) if type(leaf) is Specimen]
    nodes = {
        array: node
        for key, parameter in parameters.items()
        for node in [_variable(key, parameter)]
        for array in parameter._arrays.values()
    }
    recorder, batches, handles = Recorder(name, nodes), dict[int, Any](), []
    for specimen, input_name in zip(specimens, input_names(len(specimens)), strict=True):
        array, shape = _sample(specimen), specimen.kind.shape
        declared = (batches.get(shape[0], DYNAMIC), *shape[1:]) if shape else ()
        batches.update(zip(shape[:1], recorder.input(array, input_name, declared), strict=False))
        handles.append(specimen.cls._of(array))
    args, kwargs = given = _filled(call, handles)
    before = leaves(given)
    try:
        with changed(tracer=recorder, recording=False, training=False), NameManager():
            result = function(*args, **kwargs)
            if list(map(id, before)) != list(map(id, leaves(given))):
                recorder.refuse("it changes a list or dict that it was given")
            result = map_leaves(lambda x: x.__index__() if type(x) is TracedSize else x, result)
            ports = [recorder.port(x._array) for x in leaves(result) if isinstance(x, Handle)]
            if not set(recorder.mutators) <= set(ordered(ports)):
                recorder.refuse("it updates a state with an operator whose result it does not use")
    finally:
        recorder.rehearsal.restore()
    if recorder.error is not None:
        raise recorder.error
    shapes = _required_shapes(name, recorder, specimens)
    return _model(name, call, result, ports, recorder.stored, shapes)


def composed(
    function: Callable[..., object], name: str, call: Call, parameters: Mapping[str, Parameter]
) -> Model:
    """The model that `function` makes of plain symbols. No operator runs."""
    specimens = [leaf for leaf in leaves(call) if type(leaf) is Specimen]
    names = input_names(len(specimens))
    inputs = [variable(n, x.cls._is_numpy is True) for n, x in zip(names, specimens, strict=True)]
    args, kwargs = _filled(call, inputs)
    with NameManager():
        result = function(*args, **kwargs)
    result = map_leaves(lambda x: list(x) if type(x) is Symbol and len(x) > 1 else x, result)
    ports = [leaf._ports[0] for leaf in leaves(result) if isinstance(leaf, SymbolBase)]
    values = {p.var()._ports[0].node: p._array(p.list_ctx()[0]).data for p in parameters.values()}
    for node in ordered(ports):
        is_ours = node in values and node.name in parameters
        if node.operator is None and not is_ours and node.name not in names:
            raise ArgumentError(f"{name} uses {node.name!r}, which is no input or parameter")
    return _model(name, call, result, ports, values, None)


def _variable(name: str, parameter: Parameter) -> SymbolNode:
    node: SymbolNode = parameter._describe(name)._ports[0].node
    if parameter.grad_req == "null":
        node.attrs.update(CONSTANT)
    if parameter._grad_stype != "default":
        node.attrs["__grad_stype__"] = parameter._grad_stype
    return node


def _sample(specimen: Specimen) -> Array:
    """Values that most operators accept: floats are positive, and as indices are 0."""
    shape, dtype, stype = specimen.kind
    if specimen.data is not None:
        data = specimen.data
    elif stype != "default" or dtype.kind in "iu":
        data = zeros_of(specimen.kind)
    else:
        data = numpy.asarray(numpy.random.default_rng(0).uniform(0.1, 0.9, shape), dtype)
    return Array(Buffer(data, specimen.device))


def _filled(call: Call, items: Sequence[object]) -> Call:
    supply = iter(items)
    return map_leaves(lambda leaf: next(supply) if type(leaf) is Specimen else leaf, call)


def _required_shapes(
    name: str, recorder: Recorder, specimens: Sequence[Specimen]
) -> Patterns | None:
    shapes = tuple(specimen.kind.shape for specimen in specimens)
    if recorder.capture.is_specialised:
        warn_once(
            f"{name} uses the batch size as a Python number, so the exported model accepts only "
            f"inputs of shape {', '.join(map(str, shapes))}"
        )
        return shapes
    if not recorder.has_seen_shapes:
        return None
    batches = list(dict.fromkeys(shape[0] for shape in shapes if shape))
    return tuple(shape and (f"n{batches.index(shape[0])}", *shape[1:]) for shape in shapes)


def _model(
    name: str,
    call: Call,
    result: object,
    ports: list[Port],
    values: Mapping[SymbolNode, Tensor],
    shapes: Patterns | None,
) -> Model:
    def slotted(tree: object, kinds: type | UnionType, other: Callable[[object], object]) -> object:
        count = itertools.count()
        return map_leaves(lambda x: Slot(next(count)) if isinstance(x, kinds) else other(x), tree)

    if not ports:
        raise ArgumentError(f"{name} cannot be exported: it returns no array")
    nodes = ordered(ports)
    counts = Counter(node.name for node in nodes if node.operator is None)
    if twice := [each for each, count in counts.items() if count > 1]:
        raise ArgumentError(f"{name} cannot be exported: two of its variables are named {twice[0]}")
    arguments = slotted(call, Specimen, _or_ellipsis)
    results = slotted(result, Handle | SymbolBase, lambda leaf: leaf)
    is_numpy = any(x._is_numpy for x in leaves(result) if isinstance(x, Handle | SymbolBase))
    return Model(ports, values, Interface(arguments, results, shapes, mode.shape), is_numpy)


def _or_ellipsis(argument: object) -> object:
    """An argument that is not an array. `...` stands for one that a file cannot hold."""
    try:
        spell(argument)
    except UnsupportedError:
        return ...
    return argument
