"""A symbol as a block."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import Any, Self

from opgraft._arrays.dialect import dialect
from opgraft._arrays.handle import Handle, wrap
from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._core.device import Device
from opgraft._core.errors import ArgumentError, MXNetError
from opgraft._core.process.timing import profilers
from opgraft._core.state import state
from opgraft._core.types import leaves
from opgraft._export.mxnet.graphs import load_graph
from opgraft._formats.files import FormatError, Path, as_path
from opgraft._interface.methods import ArrayOrSymbol
from opgraft._interface.symbol import Symbol
from opgraft._runtime.serving import Server
from opgraft._symbol.composition import ordered, symbol_of
from opgraft._symbol.inference.shapes import Inference
from opgraft._symbol.making import var
from opgraft.gluon._export import Interface
from opgraft.gluon._hybrid_block import HybridBlock
from opgraft.gluon._nesting import regroup
from opgraft.gluon._parameter import Devices, Parameter
from opgraft.gluon._parameter_dict import ParameterDict
from opgraft.gluon._symbol_runner import SymbolRunner

_ARRAYS = operator.attrgetter("_arrays")


class SymbolBlock(SymbolRunner, HybridBlock):
    """Computes `outputs` from the variables `inputs`. Every other variable is a parameter.

    A parameter is taken from `params` if one there has its name. The block starts out hybridized.
    """

    __module__ = "opgraft.gluon.block"
    _server: tuple[Symbol, Server] | None = None
    _found: tuple[Sequence[object], Any] = (), None  # See `_weights_on`.

    def __init__(
        self,
        outputs: Symbol | Sequence[Symbol],
        inputs: Symbol | Sequence[Symbol],
        params: ParameterDict | Mapping[str, Parameter] | None = None,
    ) -> None:
        super().__init__(outputs, inputs, params)
        self.hybridize()

    @classmethod
    def imports(
        cls,
        symbol_file: Path,
        input_names: str | Sequence[str],
        param_file: Path | None = None,
        ctx: Devices = None,
        allow_missing: bool = False,
        ignore_extra: bool = False,
        *,
        device: Devices = None,
    ) -> Self:
        """The model in the files that `export`, or any release of MXNet, wrote."""
        ports, graph = load_graph(symbol_file)
        names = [input_names] if isinstance(input_names, str) else list(input_names)
        symbol = symbol_of(ports, False)
        try:
            interface = None if graph.interface is None else Interface.loads(graph.interface)
            block = cls(symbol, [var(name) for name in names])
        except (MXNetError, TypeError, ValueError) as error:
            raise FormatError(f"cannot load {as_path(symbol_file)}: {error}") from None
        declared = symbol.list_inputs() if interface is None else interface.names
        if unknown := set(names) - {*declared, *symbol.list_inputs()}:
            raise ArgumentError(
                f"{as_path(symbol_file)} has no input {min(unknown)!r}; its variables start with "
                f"{', '.join(declared[:5])}"
            )
        block._interface = interface
        block._is_np_shape = (interface or graph).is_np_shape
        text = functools.partial(_text_of, block._symbol, (graph, _modes()))
        vars(block)["_server"] = block._symbol, Server(cls.__name__, text)
        if param_file is not None:
            block.load_parameters(
                param_file, ctx or device, allow_missing, ignore_extra, True, "saved"
            )
        return block

    def infer_shape(self, *args: Any) -> None:
        """Settle the shapes of deferred parameters from inputs."""
        arrays = {name: x._array for name, x in zip(self._input_names, leaves(args), strict=False)}
        shapes = {name: each._shape for name, each in self._reg_params.items()}
        shapes.update({name: array.actual_shape for name, array in arrays.items()})
        dtypes = {name: array.dtype for name, array in arrays.items()}
        found = Inference(self._symbol._ports, shapes, dtypes).shapes
        for name, parameter in self._reg_params.items():
            if not parameter._is_sized and (shape := found.get(name)) is not None:
                parameter.shape = [length or 0 for length in shape]

    def __repr__(self) -> str:
        counts = f"{len(self._input_names)} -> {len(self._symbol._ports)}"
        return f"{type(self).__name__}(\n{self._symbol} : {counts}\n)"

    def __getstate__(self) -> dict[str, object]:
        return {k: x for k, x in super().__getstate__().items() if k not in ("_server", "_found")}

    def _on_arrays(self, *args: Any, **kwargs: Any) -> object:
        is_watched = state.tracer or state.recording or state.training or profilers
        is_plain = args and not kwargs and all(isinstance(x, Handle) for x in args)
        is_stock = self._rewriting is None and type(self).forward is SymbolRunner.forward
        served = self._served(args) if is_plain and is_stock and not is_watched else None
        return super()._on_arrays(*args, **kwargs) if served is None else served

    def _served(self, args: tuple[Any, ...]) -> object:
        """What `forward` gives, or None if that takes a trace."""
        hybrid, device = self._hybrid, args[0]._array.buffer.device
        if hybrid is None or len(args) != len(self._input_names) or device._is_gpu:
            return None
        weights = self._weights_on(device)
        if weights is None or "forward" in vars(self):
            return None
        inputs = [x._array for x in args]
        if self._interface is not None:
            self._interface.require_shapes(dict(zip(self._input_names, inputs, strict=True)))
        if self._server is None or self._server[0] is not self._symbol:
            server = Server(type(self).__name__, functools.partial(_text_of, self._symbol))
            vars(self)["_server"] = self._symbol, server
        names = (*self._reg_params, *self._input_names)
        context = names, self._is_np_shape, *_modes()

        def function(arrays: Sequence[Array]) -> list[Array]:
            return self._evaluated(dict(zip(names, arrays, strict=True)))

        outputs = self._server[1](function, [*weights, *inputs], len(weights), context)  # type: ignore[index]
        if outputs is None:
            return None
        hybrid.note_served((args, {}))
        is_numpy = mode.array or self._symbol._is_numpy or any(x._is_numpy for x in args)
        return self._nested([wrap(output, is_numpy) for output in outputs])

    def _weights_on(self, device: Device) -> list[Array] | None:
        """A parameter with new arrays has a new dictionary of them."""
        tables = [device, *map(_ARRAYS, self._reg_params.values())]
        known, weights = self._found
        if len(known) != len(tables) or not all(map(operator.is_, known, tables)):
            weights = [each._arrays.get(device) for each in self._reg_params.values()]
            weights = None if None in weights else weights
            vars(self)["_found"] = tables, weights
        return weights

    def _spellings(self) -> list[list[str]]:
        """Its parameters' names in files, in this dialect and then in the other.

        MXNet 1.9 leaves out the letters that they all begin with, and so any automatic prefix.
        """
        whole = list(self._reg_params)
        columns = zip(*whole, strict=False)
        start = len(list(itertools.takewhile(lambda letters: len(set(letters)) == 1, columns)))
        short = [name[start:] for name in whole]
        return [whole, short] if dialect.is_2 else [short, whole]

    def _by_saved_name(self) -> dict[str, Parameter]:
        return dict(zip(self._spellings()[0], self._reg_params.values(), strict=True))

    def _adapt(self, arrays: dict[str, Array], path: str) -> None:
        ours, theirs = ([path + name for name in names] for names in self._spellings())
        if len(arrays.keys() & theirs) > len(arrays.keys() & ours):
            pairs = zip(ours, theirs, strict=True)
            arrays.update({own: arrays.pop(other) for own, other in pairs if other in arrays})

    def _has_deferred(self, args: tuple[object, ...]) -> bool:
        return all(isinstance(leaf, Handle) for leaf in leaves(args)) and super()._has_deferred(
            args
        )

    def _nested(self, outputs: list[ArrayOrSymbol]) -> object:
        if self._interface is None and self._given_out_format is not None:
            return regroup(outputs, self._given_out_format)
        return super()._nested(outputs)


def _modes() -> tuple[object, ...]:
    return mode.shape, mode.floats, dialect.is_2


def _text_of(symbol: Symbol, source: object = None) -> str | None:
    """None if an operator is not built in, since its code may change while its name stays."""
    if not all(node.operator.is_built_in for node in ordered(symbol._ports) if node.operator):
        return None
    try:  # What the symbol was read from is quicker to spell than the symbol.
        return symbol.tojson() if source is None else repr(source)
    except MXNetError:
        return None
