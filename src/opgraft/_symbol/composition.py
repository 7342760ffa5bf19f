"""Symbols as a graph of operator calls that have not been made yet.

A symbol knows no shapes or dtypes. It gets its meaning by being evaluated: on real arrays under a
trace to be compiled, or on abstract ones to infer shapes. While a `hybrid_forward` is traced, its
symbols carry their arrays and each call is evaluated at once, on the user's own line.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter
from typing import Any

from opgraft._arrays.handle import SYMBOL_CLASSES, Handle, Symbolic, wrap
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError
from opgraft._core.state import changed
from opgraft._core.types import Shape, leaves, map_leaves
from opgraft._operators.table import Arguments, Operator
from opgraft._operators.watcher import label_next_call
from opgraft._symbol.naming import name_hint, scopes

Compute = Callable[[Sequence[Any], dict[str, Any]], Any]


class SymbolNode:
    """A variable, which has no operator, or a call whose arguments have `Port`s for arrays."""

    __slots__ = ("_found", "arguments", "attrs", "count", "name", "operator")

    def __init__(
        self,
        name: str,
        attrs: dict[str, str],
        operator: Operator | None = None,
        arguments: Arguments | None = None,
        count: int = 1,
    ) -> None:
        self.name, self.attrs, self.operator, self.count = name, attrs, operator, count
        self.arguments: Arguments = arguments or {}  # They may be replaced, but never change.
        self._found: tuple[Arguments | None, list[Port]] = None, []

    @property
    def inputs(self) -> list[Port]:
        if self._found[0] is not (arguments := self.arguments):
            self._found = arguments, [x for x in leaves(dict(arguments)) if type(x) is Port]
        return self._found[1]


class Port:
    """One output of a node."""

    __slots__ = ("index", "node")

    def __init__(self, node: SymbolNode, index: int = 0) -> None:
        self.node, self.index = node, index

    def __eq__(self, other: object) -> bool:
        return type(other) is Port and self.node is other.node and self.index == other.index

    def __hash__(self) -> int:
        return hash((self.node, self.index))


@dataclass
class Deferred:
    """What a symbol carries for a parameter whose shape an operator has yet to settle."""

    finish: Callable[[Shape | None], Array]


class SymbolBase(Symbolic):
    """The outputs that a symbol stands for, and their arrays if it is being evaluated."""

    __slots__ = ("_ports", "_values")
    _ports: Sequence[Port]
    _values: Sequence[Array | Deferred] | None


def symbol_of(
    ports: Sequence[Port], is_numpy: bool, values: Sequence[Array | Deferred] | None = None
) -> Any:
    symbol: Any = object.__new__(SYMBOL_CLASSES[is_numpy])
    symbol._ports, symbol._values = tuple(ports), values
    return symbol


def variable(
    name: str,
    is_numpy: bool,
    attrs: Mapping[str, str] | None = None,
    value: Array | Deferred | None = None,
) -> Any:
    node = SymbolNode(name, _scoped(attrs))
    return symbol_of([Port(node)], is_numpy, None if value is None else [value])


def compose(
    operator: Operator,
    args: Sequence[object],
    kwargs: dict[str, Any],
    is_numpy: bool,
    compute: Compute,
    called: str,
) -> Any:
    """The symbol for a call of `operator`, by the public name `called`."""
    kwargs = dict(kwargs)
    name = scopes.names[-1].get(kwargs.pop("name", None), name_hint(operator.name, called, args))
    attrs = _scoped({key: _text(x) for key, x in (kwargs.pop("attr", None) or {}).items()})
    if kwargs.pop("out", None) is not None:
        raise ArgumentError("a symbol cannot be written to `out`; use the result instead")
    for key in [key for key in kwargs if key.startswith("__") or key in _SCOPE_ATTRIBUTES]:
        attrs[attribute_key(key)] = str(kwargs.pop(key))
    arguments = named_arguments(operator, args, kwargs)
    given = [leaf for leaf in leaves(arguments) if isinstance(leaf, SymbolBase)]
    is_evaluated = all(symbol._values for symbol in given) and (given or scopes.evaluating)

    if is_evaluated:
        call = positional(operator, _evaluated(operator, arguments))
        label_next_call(name, attrs)
        result = compute(*call)
        values = [leaf for leaf in leaves(result) if type(leaf) is Array]
        count = len(values)
    else:

        def left_out(each: str) -> SymbolBase:
            start = {"__init__": operator.initial[each]} if each in operator.initial else {}
            return variable(f"{name}_{each}", is_numpy, {**attrs, **start})

        arguments = with_variables(operator, arguments, left_out)
        count = len(output_names(operator, arguments))
    node = SymbolNode(name, attrs, operator, map_leaves(_port, arguments), count)
    ports = [Port(node, index) for index in range(count)]

    if not is_evaluated:
        if is_numpy and (count != 1 or operator.name.endswith("split")):
            return [symbol_of([port], True) for port in ports]
        return symbol_of(ports, is_numpy)
    if not is_numpy:
        return symbol_of(ports, False, values)
    supply = iter(ports)
    return map_leaves(
        lambda x: symbol_of([next(supply)], True, [x]) if type(x) is Array else x, result
    )


_SCOPE_ATTRIBUTES = (
    "lr_mult",
    "wd_mult",
    "ctx_group",
    "force_mirroring",
    "mirror_stage",
    "profiler_scope",
)


def attribute_key(key: str) -> str:
    """The key under which an attribute is kept. MXNet's own go between underscores."""
    return f"__{key}__" if key in _SCOPE_ATTRIBUTES else key


def _text(attribute: object) -> str:
    """An operator's attribute may be anything. GluonCV gives it initializers."""
    return attribute.dumps() if hasattr(attribute, "dumps") else str(attribute)


def _scoped(attrs: Mapping[str, str] | None) -> dict[str, str]:
    given = scopes.attrs[-1].get(attrs)
    if not all(isinstance(text, str) for text in given.values()):
        raise ArgumentError(f"attributes must be strings, not {given}")
    return {attribute_key(key): text for key, text in given.items()}


def named_arguments(
    operator: Operator, args: Sequence[object], kwargs: Arguments
) -> dict[str, Any]:
    """A call's arguments by name, with those of a `**kwargs` parameter among the others."""
    arguments = operator.signature.bind_partial(*args, **kwargs).arguments
    extra = arguments.pop(operator.parameter(Parameter.VAR_KEYWORD) or "", {})
    return {**arguments, **extra}


def positional(operator: Operator, arguments: Arguments) -> tuple[list[Any], dict[str, Any]]:
    """The inverse of `named_arguments`."""
    args, kwargs = [], dict(arguments)
    for name, parameter in operator.signature.parameters.items():
        if parameter.kind is Parameter.VAR_POSITIONAL:
            args += kwargs.pop(name, ())
        elif name in kwargs and parameter.kind < Parameter.VAR_POSITIONAL:
            args.append(kwargs.pop(name))
        else:
            break
    return args, kwargs


def with_defaults(operator: Operator, arguments: Arguments) -> dict[str, Any]:
    """The arguments, with defaults for those left out and None for required ones left out."""
    defaults = {
        name: () if p.kind is p.VAR_POSITIONAL else None if p.default is p.empty else p.default
        for name, p in operator.signature.parameters.items()
        if p.kind is not p.VAR_KEYWORD
    }
    return {**defaults, **arguments}


def output_names(operator: Operator, arguments: Arguments) -> list[str]:
    declared = operator.outputs(with_defaults(operator, arguments)) if operator.outputs else 1
    if not isinstance(declared, int):
        return list(declared)
    return ["output"] if declared == 1 else [f"output{index}" for index in range(declared)]


def named_inputs(operator: Operator, arguments: Arguments) -> dict[str, Any]:
    """What was given for each input that the call needs; None for one left out."""
    if operator.inputs is None:
        parameters = (operator.signature.parameters[name] for name in operator.converters)
        needed: Sequence[str] | Arguments = [
            p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL
        ]
    else:
        needed = operator.inputs(with_defaults(operator, arguments))
    return dict(needed) if isinstance(needed, Mapping) else {n: arguments.get(n) for n in needed}


def with_variables(
    operator: Operator, arguments: Arguments, make: Callable[[str], object]
) -> dict[str, Any]:
    """The arguments in the signature's order, with `make(name)` for each input left out."""
    parameters = operator.signature.parameters
    variadic = operator.parameter(Parameter.VAR_POSITIONAL)
    inputs = {
        each: make(each) if given is None else given
        for each, given in named_inputs(operator, arguments).items()
    }
    complete = {**arguments, **inputs}
    if variadic and inputs and not inputs.keys() & parameters.keys():
        complete = {key: item for key, item in arguments.items() if key not in inputs}
        complete[variadic] = tuple(inputs.values())
    return in_order(operator, complete)


def in_order(operator: Operator, arguments: Arguments) -> dict[str, Any]:
    names = (*operator.signature.parameters, *arguments)
    return {name: arguments[name] for name in names if name in arguments}


def _port(leaf: object) -> object:
    if not isinstance(leaf, SymbolBase):
        if isinstance(leaf, Handle) and not scopes.evaluating:
            raise KindError("an array cannot be an input of a symbol; make it a variable")
        return leaf
    if len(leaf._ports) != 1:
        raise ArgumentError(f"a symbol with {len(leaf._ports)} outputs is no input; index it first")
    return leaf._ports[0]


def _evaluated(operator: Operator, arguments: Arguments) -> Arguments:
    """The arguments with arrays for symbols, deferred parameters made on the way."""

    def value(leaf: object) -> object:
        if not isinstance(leaf, SymbolBase) or leaf._values is None:
            return leaf
        _port(leaf)
        return leaf._values[0]

    values: Arguments = map_leaves(value, dict(arguments))
    if not any(type(leaf) is Deferred for leaf in leaves(values)):
        return values
    with changed(tracer=None):  # A parameter's shape is settled once, by the actual shapes.
        known = operator.refine(with_defaults(operator, values)) if operator.refine else {}
    shapes = {id(given): known.get(name) for name, given in named_inputs(operator, values).items()}
    return map_leaves(lambda x: x.finish(shapes.get(id(x))) if type(x) is Deferred else x, values)


def on_symbols(function: Callable[..., object], args: Sequence[object], kwargs: Arguments) -> Any:
    """Call code that is written for symbols on arrays, evaluating each symbol as it is made."""
    args, kwargs = _as_symbols((args, kwargs))
    before = scopes.evaluating
    try:  # Unlike a `with` on a Python class, this leaves Ctrl-C no gap.
        scopes.evaluating = True
        return _as_arrays(function(*args, **kwargs))
    finally:
        scopes.evaluating = before


def on_arrays(function: Callable[..., object], args: Sequence[object], kwargs: Arguments) -> Any:
    """Call code that is written for arrays, on those that any symbols among the arguments carry."""
    symbols = [leaf for leaf in leaves((args, kwargs)) if isinstance(leaf, SymbolBase)]
    if not symbols or not all(symbol._values for symbol in symbols):
        return function(*args, **kwargs)
    args, kwargs = _as_arrays((args, kwargs))
    before = scopes.evaluating
    try:
        scopes.evaluating = False
        return _as_symbols(function(*args, **kwargs))
    finally:
        scopes.evaluating = before


def _as_symbols(tree: object) -> Any:
    serials = itertools.count()

    def symbol(x: object) -> object:
        return (
            variable(f"data{next(serials)}", x._is_numpy, value=x._array)
            if isinstance(x, Handle)
            else x
        )

    return map_leaves(symbol, tree)


def _as_arrays(tree: object) -> Any:
    def arrays(x: object) -> object:
        if not isinstance(x, SymbolBase):
            return x
        if x._values is None:
            free = [node.name for node in ordered(x._ports) if node.operator is None]
            raise ArgumentError(
                f"a result depends on a variable that is no input or parameter, among {free}; "
                "pass every input of each operator"
            )
        values = [each.finish(None) if isinstance(each, Deferred) else each for each in x._values]
        handles = [wrap(value, x._is_numpy) for value in values]
        return handles[0] if len(handles) == 1 else handles

    return map_leaves(arrays, tree)


def ordered(ports: Iterable[Port]) -> list[SymbolNode]:
    """The nodes behind `ports` in MXNet's order: depth first, each after its inputs."""
    order: dict[SymbolNode, None] = {}
    stack = [(port.node, False) for port in reversed(list(ports))]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            order[node] = None
        elif node not in order:
            stack.append((node, True))
            stack += [(port.node, False) for port in reversed(node.inputs)]
    return list(order)


def variables(symbol: SymbolBase) -> tuple[list[SymbolNode], list[SymbolNode]]:
    """A symbol's arguments, and its auxiliary states."""
    nodes, mutated = ordered(symbol._ports), set[SymbolNode]()
    for node in nodes:
        if node.operator is not None:
            mutated.update(port.node for port in mutated_inputs(node.operator, node.arguments))
    free = [node for node in nodes if node.operator is None]
    return [n for n in free if n not in mutated], [n for n in free if n in mutated]


def mutated_inputs(operator: Operator, arguments: Arguments) -> list[Any]:
    if operator.mutates is None:
        return []
    inputs = {**arguments, **named_inputs(operator, arguments)}
    return leaves([inputs[name] for name in operator.mutates(with_defaults(operator, arguments))])


def rebuilt(ports: Sequence[Port], replacements: Mapping[SymbolNode, Port]) -> list[Port]:
    """A copy of the graph behind `ports`, in which some variables are replaced."""
    copies: dict[SymbolNode, SymbolNode] = {}

    def copy(leaf: object) -> object:
        if type(leaf) is not Port:
            return leaf
        return replacements.get(leaf.node) or Port(copies[leaf.node], leaf.index)

    for node in ordered(ports):
        arguments = map_leaves(copy, dict(node.arguments))
        copies[node] = SymbolNode(node.name, dict(node.attrs), node.operator, arguments, node.count)
    return map_leaves(copy, list(ports))
