"""The two public classes of symbol."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from opgraft._core.errors import ArgumentError, KindError, OutOfRangeError
from opgraft._core.types import DTYPE_CODES, STYPE_CODES, as_dtype
from opgraft._frontend.composition import (
    SYMBOL_CLASSES,
    Port,
    SymbolBase,
    SymbolNode,
    named_inputs,
    ordered,
    output_names,
    symbol_of,
    variable,
    with_defaults,
)
from opgraft._frontend.methods import ClassicMethods, NumpyMethods
from opgraft._frontend.namespace import function_at


class Symbol(ClassicMethods, SymbolBase):
    """A computation on arrays that are not given yet."""

    __slots__ = ()
    __module__ = "opgraft.symbol"
    astype, reshape = function_at("nd.cast"), function_at("nd.reshape")

    @property
    def name(self) -> str | None:
        """The name of the node that computes it; None for a group of several."""
        nodes = {port.node for port in self._ports}
        return nodes.pop().name if len(nodes) == 1 else None

    def attr(self, key: str) -> str | None:
        return self._ports[0].node.attrs.get(key)

    def list_outputs(self) -> list[str]:
        return [_output_name(port) for port in self._ports]

    def list_inputs(self) -> list[str]:
        """The names of the arguments and the auxiliary states."""
        return [node.name for node in ordered(self._ports) if node.operator is None]

    def list_arguments(self) -> list[str]:
        return [node.name for node in variables(self)[0]]

    def list_auxiliary_states(self) -> list[str]:
        """The names of the variables that an operator writes to."""
        return [node.name for node in variables(self)[1]]

    def get_internals(self) -> Any:
        """A group of every value in the computation."""
        ports = [Port(node, i) for node in ordered(self._ports) for i in range(node.count)]
        return symbol_of(ports, False)

    def as_np_ndarray(self) -> Any:
        return symbol_of(self._ports, True, self._values)

    def as_nd_ndarray(self) -> Any:
        return symbol_of(self._ports, False, self._values)

    def __getitem__(self, key: Any) -> Any:
        """One output, by position or name, or a slice of them."""
        if isinstance(key, str):
            if self.list_outputs().count(key) != 1:
                raise ArgumentError(f"{key!r} must name exactly one of {self.list_outputs()}")
            key = self.list_outputs().index(key)
        if not isinstance(key, slice):
            if not -len(self._ports) <= key < len(self._ports):
                raise OutOfRangeError(
                    f"a symbol with {len(self._ports)} outputs has no output {key}"
                )
            key = slice(key, key + 1 or None)
        return symbol_of(self._ports[key], self._is_numpy, self._values and self._values[key])

    def __len__(self) -> int:
        return len(self._ports)

    def __iter__(self) -> Iterator[Any]:
        return (Symbol.__getitem__(self, index) for index in range(len(self._ports)))

    def __bool__(self) -> bool:
        raise KindError("a symbol has no truth value; choose between results with `where`")

    def __hash__(self) -> int:
        return id(self) // 16

    def __repr__(self) -> str:
        names = ", ".join(port.node.name for port in self._ports)
        return f"<{type(self).__name__} {self.name or f'group [{names}]'}>"


class NumpySymbol(NumpyMethods, Symbol):
    """A symbol with NumPy's semantics."""

    __slots__ = ()
    __hash__ = Symbol.__hash__
    _is_numpy = True


SYMBOL_CLASSES.update({False: Symbol, True: NumpySymbol})


def var(
    name: str,
    attr: Mapping[str, str] | None = None,
    shape: Sequence[int] | None = None,
    lr_mult: float | None = None,
    wd_mult: float | None = None,
    dtype: Any = None,
    init: Any = None,
    stype: str | None = None,
    **kwargs: Any,
) -> Any:
    """A named input. Further keywords are attributes, spelled with two underscores on each side."""
    if not isinstance(name, str):
        raise KindError(f"a variable's name must be a string, not {name!r}")
    if plain := [key for key in kwargs if not (key.startswith("__") and key.endswith("__"))]:
        raise ArgumentError(f"an attribute must be spelled like __{plain[0]}__")
    known = {
        "__shape__": shape if shape is None else tuple(map(int, shape)),
        "__lr_mult__": lr_mult,
        "__wd_mult__": wd_mult,
        "__dtype__": dtype if dtype is None else DTYPE_CODES.get(as_dtype(dtype), as_dtype(dtype)),
        "__init__": init if init is None or isinstance(init, str) else init.dumps(),
        "__storage_type__": stype if stype is None else STYPE_CODES[stype],
    }
    given = {key: str(value) for key, value in (known | kwargs).items() if value is not None}
    return variable(name, False, {**(attr or {}), **given})


def group(symbols: Sequence[Symbol]) -> Any:
    """One symbol with the outputs of several."""
    if not symbols or not all(isinstance(symbol, Symbol) for symbol in symbols):
        raise KindError("a group is made from a list of symbols")
    values = [value for symbol in symbols for value in symbol._values or ()]
    ports = [port for symbol in symbols for port in symbol._ports]
    return symbol_of(ports, False, values if len(values) == len(ports) else None)


def variables(symbol: SymbolBase) -> tuple[list[SymbolNode], list[SymbolNode]]:
    """A symbol's arguments, and its auxiliary states."""
    nodes, mutated = ordered(symbol._ports), set[SymbolNode]()
    for node in nodes:
        if node.operator is not None and node.operator.mutates is not None:
            inputs = named_inputs(node.operator, node.arguments)
            names = node.operator.mutates(with_defaults(node.operator, node.arguments))
            mutated.update(inputs[name].node for name in names)
    free = [node for node in nodes if node.operator is None]
    return [n for n in free if n not in mutated], [n for n in free if n in mutated]


def _output_name(port: Port) -> str:
    node = port.node
    if node.operator is None:
        return node.name
    names = output_names(node.operator, node.arguments)
    return f"{node.name}_{names[port.index] if len(names) == node.count else f'output{port.index}'}"
