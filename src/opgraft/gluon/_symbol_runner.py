"""A block that evaluates a symbol."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from opgraft._arrays.handle import Handle, wrap
from opgraft._arrays.mode import mode
from opgraft._core.array import Array
from opgraft._core.errors import ArgumentError, KindError, RequirementError
from opgraft._core.types import FLOAT32, leaves
from opgraft._formats.literal import Slot, from_slots, parts, spell
from opgraft._interface.methods import ArrayOrSymbol
from opgraft._interface.symbol import Symbol
from opgraft._symbol.composition import SymbolBase, SymbolNode, symbol_of, variables
from opgraft._symbol.evaluation import evaluate
from opgraft._symbol.inference.dtypes import declared_dtype
from opgraft._symbol.inference.shapes import declared_shape, declared_stype
from opgraft._symbol.making import group
from opgraft.gluon._block import Block
from opgraft.gluon._export import Interface
from opgraft.gluon._parameter import Parameter
from opgraft.gluon._parameter_dict import ParameterDict


class SymbolRunner(Block):
    """`SymbolBlock` without graphs of its own, to stand in for a block inside that one's graph."""

    _interface: Interface | None = None
    _is_np_shape: bool | None = None  # The mode that its file was written in.

    def __init__(
        self,
        outputs: Symbol | Sequence[Symbol],
        inputs: Symbol | Sequence[Symbol],
        params: ParameterDict | Mapping[str, Parameter] | None = None,
    ) -> None:
        super().__init__(prefix="")
        self._params = ParameterDict()
        given, heads = leaves(inputs), leaves(outputs)
        if not all(isinstance(each, Symbol) for each in given + heads):
            raise KindError("outputs and inputs must be symbols, or lists of them")
        if any(port.node.operator is not None for each in given for port in each._ports):
            raise RequirementError("each input must be a variable, not the output of an operator")
        self._input_names = [port.node.name for each in given for port in each._ports]
        self._symbol = symbol_of(group(heads)._ports, heads[0]._is_numpy)
        shared, (arguments, states) = dict((params or {}).items()), variables(self._symbol)
        for node in arguments + states:
            if node.name not in self._input_names and node.name not in self._reg_params:
                parameter = shared.get(node.name) or _parameter(node, node in states)
                self._reg_params[node.name] = parameter
        self.params.update(self._reg_params)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call it with an array for each input, or just as the exported block was called."""
        given = dict(zip(self._input_names, self._flattened(args, kwargs), strict=True))
        if any(isinstance(each, SymbolBase) for each in given.values()):
            used = set(self._symbol.list_inputs())
            return self._nested(list(self._symbol(**{n: given[n] for n in given.keys() & used})))
        if self._interface is not None:
            self._interface.require_shapes({name: x._array for name, x in given.items()})
        is_numpy = mode.array or self._symbol._is_numpy or any(x._is_numpy for x in given.values())
        device = next((x._array.buffer.device for x in given.values()), None)
        arrays = {name: each._array(device) for name, each in self._reg_params.items()}
        arrays.update({name: x._array for name, x in given.items()})
        return self._nested([wrap(output, is_numpy) for output in self._evaluated(arrays)])

    def _evaluated(self, arrays: Mapping[str, Array]) -> list[Array]:
        before = mode.shape
        try:
            mode.shape = before if self._is_np_shape is None else self._is_np_shape
            return evaluate(self._symbol, arrays)
        finally:
            mode.shape = before

    def _flattened(self, args: tuple[object, ...], kwargs: dict[str, object]) -> list[Any]:
        found = leaves(args)
        is_plain = not kwargs and all(isinstance(leaf, Handle | SymbolBase) for leaf in found)
        has_dicts = any(isinstance(arg, dict) for arg in args)
        if self._interface is not None and (has_dicts or not is_plain):
            found = _matched(self._interface.call, (args, kwargs))
        elif not is_plain:
            raise KindError("a SymbolBlock takes arrays, by position")
        if len(found) != len(self._input_names):
            raise ArgumentError(f"it takes the inputs {self._input_names}, not {len(found)} arrays")
        return found

    def _nested(self, outputs: list[ArrayOrSymbol]) -> object:
        if self._interface is not None:
            return from_slots(self._interface.result, outputs)
        return outputs[0] if len(outputs) == 1 else outputs


def _parameter(node: SymbolNode, is_state: bool) -> Parameter:
    shape, dtype = declared_shape(node), declared_dtype(node) or FLOAT32
    is_fixed = is_state or node.attrs.get("__grad_req__") == "null"
    return Parameter(
        node.name,
        "null" if is_fixed else "write",
        None if shape is None else [length or 0 for length in shape],
        dtype.type,
        float(node.attrs.get("__lr_mult__", 1)),
        float(node.attrs.get("__wd_mult__", 1)),
        node.attrs.get("__init__"),
        allow_deferred_init=True,
        differentiable=not is_state,
        stype=declared_stype(node),
        grad_stype=node.attrs.get("__grad_stype__", "default"),
    )


def _matched(pattern: Any, given: Any) -> list[Any]:
    """The arrays in `given`, which must be like the exported call in everything else."""
    if type(pattern) is Slot and isinstance(given, Handle | SymbolBase):
        return [given]
    if isinstance(pattern, dict) and isinstance(given, dict) and pattern.keys() == given.keys():
        return [array for key in pattern for array in _matched(pattern[key], given[key])]
    is_sequence = type(pattern) in (list, tuple) and isinstance(given, list | tuple)
    if is_sequence and len(pattern) == len(given):
        return [array for pair in zip(pattern, given, strict=True) for array in _matched(*pair)]
    has_arrays = any(isinstance(x, Slot | Handle | SymbolBase) for x in parts((pattern, given)))
    if has_arrays or (pattern is not ... and spell(pattern) != spell(given)):
        raise ArgumentError(
            f"the model was exported from a call with {spell(pattern)} here, and knows no other; "
            "pass the same, or just its arrays"
        )
    return []
