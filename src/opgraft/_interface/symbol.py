"""The two public classes of symbol."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn, Self

from opgraft._arrays.handle import SYMBOL_CLASSES
from opgraft._arrays.mode import mode
from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError, KindError, OutOfRangeError
from opgraft._export.mxnet.explicit_casts import with_explicit_casts
from opgraft._export.mxnet.graphs import attributes_of, load_json, to_graph
from opgraft._formats import symbol_json
from opgraft._formats.files import Path, replacing
from opgraft._interface.binding import BindingMethods
from opgraft._interface.methods import ARITHMETIC, ClassicMethods, NumpyMethods
from opgraft._operators.gate import Gate
from opgraft._operators.lookup import function_at
from opgraft._symbol.composition import (
    Port,
    SymbolNode,
    attribute_key,
    compose,
    on_arrays,
    ordered,
    output_names,
    rebuilt,
    symbol_of,
    variables,
)
from opgraft._symbol.evaluation import for_symbol

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


class NotImplementedForSymbol(KindError):
    """A symbol was asked for what only an array has."""

    __module__ = "opgraft.base"


def _for_arrays(name: str) -> Callable[..., NoReturn]:
    def refuse(*_args: object, **_kwargs: object) -> NoReturn:
        raise NotImplementedForSymbol(f"{name} needs an array, and a symbol has no values")

    return refuse


class Symbol(ClassicMethods, BindingMethods):
    """A computation on arrays that are not given yet."""

    __slots__ = ()
    __module__ = "opgraft.symbol"
    astype, reshape = function_at("nd.cast"), function_at("nd.reshape")
    asnumpy, asscalar, wait_to_read = map(_for_arrays, ("asnumpy", "asscalar", "wait_to_read"))
    backward, copy, detach = map(_for_arrays, ("backward", "copy", "detach"))
    as_in_context = _for_arrays("as_in_context")

    @staticmethod
    def _of_call(gate: Gate, args: Sequence[object], kwargs: dict[str, Any], is_numpy: bool) -> Any:
        compute = functools.partial(for_symbol, gate)
        return compose(gate.operator, args, kwargs, is_numpy, compute, gate.name)

    @property
    def name(self) -> str | None:
        """The name of the node that computes it; None for a group of several."""
        nodes = {port.node for port in self._ports}
        return nodes.pop().name if len(nodes) == 1 else None

    def attr(self, key: str) -> str | None:
        """One of `list_attr()`, or None."""
        attrs = self._ports[0].node.attrs if key.startswith("__") else self.list_attr()
        return attrs.get(attribute_key(key)) if self.name is not None else None

    def list_attr(self) -> dict[str, str]:
        """The attributes of the node that computes it, as a model file spells them."""
        return _listed_attributes(self._ports[0].node) if self.name is not None else {}

    def attr_dict(self) -> dict[str, dict[str, str]]:
        """The attributes of every node that has any, by its name."""
        return {n.name: attrs for n in ordered(self._ports) if (attrs := _listed_attributes(n))}

    def _variable_attrs(self) -> dict[str, dict[str, str]]:
        """`attr_dict` without the operators, whose attributes take long to spell."""
        found = (node for node in ordered(self._ports) if node.operator is None)
        return {node.name: attrs for node in found if (attrs := _listed_attributes(node))}

    def _set_attr(self, **kwargs: str) -> None:
        if not all(isinstance(text, str) for text in kwargs.values()):
            raise ArgumentError(f"attributes must be strings, not {kwargs}")
        self._ports[0].node.attrs.update({attribute_key(k): text for k, text in kwargs.items()})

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

    def get_internals(self) -> Symbol:
        """A group of every value in the computation."""
        ports = [Port(node, i) for node in ordered(self._ports) for i in range(node.count)]
        return symbol_of(ports, False)

    def get_children(self) -> Symbol | None:
        """A group of the inputs of the nodes that compute it; None for a variable."""
        nodes = dict.fromkeys(port.node for port in self._ports)
        ports = [port for node in nodes for port in node.inputs]
        return symbol_of(ports, False) if ports else None

    def get_inputs(self) -> Symbol:
        """A group of the variables."""
        return symbol_of([Port(n) for n in ordered(self._ports) if n.operator is None], False)

    def debug_str(self) -> str:
        """The outputs, and each node with its inputs and attributes, as text."""

        def lines(role: str, ports: Sequence[Port]) -> list[str]:
            return [f"\t{role}[{i}]={p.node.name}({p.index})" for i, p in enumerate(ports)]

        text = ["Symbol Outputs:", *lines("output", self._ports)]
        for node in ordered(self._ports):
            if node.operator is None:
                text.append(f"Variable:{node.name}")
                continue
            text += ["-" * 20, f"Op:{node.operator.name}, Name={node.name}", "Inputs:"]
            text += lines("arg", node.inputs)
            if attrs := attributes_of(node):
                text += ["Attrs:", *(f"\t{key}={value}" for key, value in sorted(attrs.items()))]
        return "\n".join(text) + "\n"

    def tojson(self, remove_amp_cast: bool = True) -> str:
        """The computation as JSON text, in MXNet's spelling."""
        ports = with_explicit_casts(self._ports)
        return symbol_json.dumps(to_graph(ports, mode.shape or self._is_numpy))

    def save(self, fname: Path, remove_amp_cast: bool = True) -> None:
        """Write `tojson()` to a file."""
        text = self.tojson()
        with replacing(fname) as file:
            file.write(text.encode())

    def get_backend_symbol(self, backend: str) -> Symbol:
        """`optimize_for`, by its older name, with nothing known about the variables."""
        return self.optimize_for(backend, skip_infer=True)

    def optimize_for(
        self,
        backend: str,
        args: dict[str, Any] | None = None,
        aux: dict[str, Any] | None = None,
        ctx: Device | None = None,
        shape_dict: Mapping[str, Sequence[int]] | None = None,
        type_dict: Mapping[str, DTypeLike] | None = None,
        stype_dict: Mapping[str, str] | None = None,
        skip_infer: bool = False,
        **options: object,
    ) -> Symbol:
        """The symbol that a loaded library's partitioner or graph pass makes of this one.

        `args` and `aux` hold arrays by name. They gain those that the backend adds, and lose
        those that it drops. `options` reach the backend as strings.
        """
        # Imported here, or every program that makes an array would load the libraries' ABI.
        from opgraft._graft.native.v11.optimization import optimize_symbol

        hints = None if skip_infer else (shape_dict or {}, type_dict or {}, stype_dict or {})
        return optimize_symbol(self, backend, args, aux, hints, options)

    def __call__(self, *args: Symbol, name: str | None = None, **kwargs: Symbol) -> Self:
        """A copy in which symbols replace variables, in the arguments' order or by name."""
        given = self._by_name("a symbol", args, kwargs)
        if not all(isinstance(x, Symbol) and len(x._ports) == 1 for x in given.values()):
            raise KindError("a variable can be replaced only by a symbol with one output")
        free = [node for node in ordered(self._ports) if node.operator is None]
        ports = rebuilt(self._ports, {n: given[n.name]._ports[0] for n in free if n.name in given})
        if name is not None and self.name is not None and self._ports[0].node.operator is not None:
            ports[0].node.name = name
        return symbol_of(ports, self._is_numpy)

    def _compose(self, *args: Symbol, **kwargs: Any) -> None:
        """`__call__`, in place."""
        self._ports, self._values = self(*args, **kwargs)._ports, None

    def __copy__(self) -> Self:
        return symbol_of(rebuilt(self._ports, {}), self._is_numpy, self._values)

    def __deepcopy__(self, _memo: object) -> Self:
        return self.__copy__()

    def __reduce__(self) -> tuple[object, ...]:
        # Not by its own class, since that of `mx.np` has no public name.
        return Symbol, (), (self.tojson(), self._is_numpy)

    def __setstate__(self, stored: tuple[str, bool]) -> None:
        text, is_numpy = stored
        self.__class__ = NumpySymbol if is_numpy else Symbol
        self._ports, self._values = load_json(text)._ports, None

    def as_np_ndarray(self) -> NumpySymbol:
        return symbol_of(self._ports, True, self._values)

    def as_nd_ndarray(self) -> Symbol:
        return symbol_of(self._ports, False, self._values)

    def __getitem__(self, key: Any) -> Self:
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

    def __iter__(self) -> Iterator[Self]:
        return (Symbol.__getitem__(self, index) for index in range(len(self._ports)))

    def __bool__(self) -> bool:
        raise NotImplementedForSymbol(
            "a symbol has no truth value; choose between results with `where`"
        )

    def __hash__(self) -> int:
        return id(self) // 16

    def __repr__(self) -> str:
        names = ", ".join(port.node.name for port in self._ports)
        return f"<{type(self).__name__} {self.name or f'group [{names}]'}>"


class NumpySymbol(NumpyMethods, Symbol):  # type: ignore[misc]  # NumPy's methods win.
    """A symbol with NumPy's semantics."""

    __slots__ = ()
    __hash__ = Symbol.__hash__
    _is_numpy = True
    sort = function_at("np.sort")

    @property
    def num_outputs(self) -> int:
        return len(self._ports)


def _in_place(method: str) -> Callable[[Symbol, object], Symbol]:
    """`x += y` writes to the array that `x` carries, as the same line does in an eager call."""

    def operate(self: Symbol, other: object) -> Symbol:
        if self._values is None or getattr(other, "_values", ()) is None:
            return NotImplemented  # Python then computes `x = x + y`.
        return on_arrays(getattr(operator, method), (self, other), {})

    return operate


for _class in Symbol, NumpySymbol:
    for _method in ARITHMETIC:
        if hasattr(_class, f"__{_method}__"):
            setattr(_class, f"__i{_method}__", _in_place(f"__i{_method}__"))
SYMBOL_CLASSES.update({False: Symbol, True: NumpySymbol})


def _listed_attributes(node: SymbolNode) -> dict[str, str]:
    """MXNet lists its own attributes, such as `__lr_mult__`, without the underscores too."""
    attrs = attributes_of(node)
    bare = {key.strip("_"): text for key, text in attrs.items()}
    return attrs | {key: text for key, text in bare.items() if attribute_key(key) != key}


def _output_name(port: Port) -> str:
    node = port.node
    if node.operator is None:
        return node.name
    names = output_names(node.operator, node.arguments)
    return f"{node.name}_{names[port.index] if len(names) == node.count else f'output{port.index}'}"
